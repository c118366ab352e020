// An input is a .npy file, and so what a member of a .npz file is once its checksum has passed, or a .npz
// file.

#include "io/numpy.h"

#include <gingham/io.h>

#include <algorithm>

#include "harness.h"
#include "io/file_kind.h"
#include "support/fail.h"

namespace gingham::fuzz {

void try_input(std::string_view input) {
  const auto bytes = std::as_bytes(std::span(input));
  io::name_mistaken_file(bytes);
  const Tensor tensor =
      io::kind_of(bytes) == io::FileKind::Npz ? read_tensor(scratch_file(input)) : io::decode_npy(bytes);
  const std::string written = io::encode_npy(tensor);
  const Tensor again = io::decode_npy(std::as_bytes(std::span(written)));
  invariant(again.shape() == tensor.shape() && std::ranges::equal(again.bytes(), tensor.bytes()),
            "an array is read as it was written");
}

std::string mutate(std::string input, Random& random) {
  if (random() % 2 == 0) return mutate_bytes(std::move(input));
  // The header's length follows its text.
  const size_t before = input.size();
  input = mutate_text(std::move(input), random);
  if (input.size() > 8) input[8] = static_cast<char>(input[8] + input.size() - before);
  return input;
}

}  // namespace gingham::fuzz
