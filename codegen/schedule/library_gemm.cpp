#include "codegen/schedule/library_gemm.h"

#include "ir/index/index_map.h"

namespace gingham::codegen {
namespace {

/// Adds the matrix that `element` runs over. False if it is not one.
bool add_matrix(LibraryGemm& gemm, const Expr& element, const Axes& rows, const Axes& columns,
                Layouts& layouts) {
  if (element.op() != Op::Load || !in_bounds(element).is(1)) return false;
  const int id = layouts[loaded(element)].buffer;
  const Buffer& buffer = layouts.buffers()[id];
  if (buffer.kind == Buffer::Kind::Local || buffer.stored != DType::Float32 || buffer.banks != 1)
    return false;

  const Axis row(points(rows)), column(points(columns));
  const Expr offset = substitute(substitute(layouts.offset_of(element), rows, point_at(row, rows)), columns,
                                 point_at(column, columns));
  const int64_t down = coefficient_of(offset, row).value_or(0),
                across = coefficient_of(offset, column).value_or(0);
  const Expr first = offset - row * down - column * across;
  const bool plain = across == 1 && down >= size_hint(column.extent()),
             transposed = down == 1 && across >= size_hint(row.extent());
  if (!first.as_integer() || !(plain || transposed)) return false;

  gemm.buffers.push_back(id);
  gemm.arguments.insert(gemm.arguments.end(), {first, plain ? down : across, plain ? 0 : 1});
  return true;
}

}  // namespace

std::optional<LibraryGemm> as_library_gemm(const Stage& stage, const Context& context) {
  if (context.target.language != Language::OpenCL || stage.stores.size() != 1) return {};
  const std::optional<Contraction> product = as_contraction(stage, context.constants);
  const Stage::Store& store = stage.stores[0];
  if (!product || !product->batch.empty() || !points(stage.axes + product->depth).as_integer() ||
      !store.inner.empty() || !store.mask.is(1) || store.value != stage.reductions[0].result()[0])
    return {};
  LibraryGemm gemm{.arguments = {points(product->rows), points(product->columns), points(product->depth)}};
  if (!add_matrix(gemm, product->left, product->rows, product->depth, context.layouts) ||
      !add_matrix(gemm, product->right, product->depth, product->columns, context.layouts) ||
      !add_matrix(gemm, store.target.at(store.index), product->rows, product->columns, context.layouts))
    return {};
  return gemm;
}

}  // namespace gingham::codegen
