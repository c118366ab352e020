// Layers that prepare pictures.

#include "frontend/layers/images.h"

#include "frontend/layers/catalog.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::layers {
namespace {

/// Applies `function` to (batch, height, width, channels). A single picture may come without a batch.
Value on_pictures(Call& call, const Value& x, const std::function<Value(const Value&)>& function) {
  if (x.rank() != 3) return with_channels_last(call, x, 2, function);
  return ops::squeeze(with_channels_last(call, ops::unsqueeze(x, {0}), 2, function), {0});
}

Value crop_centre(const Value& x, const Expr& height, const Expr& width) {
  return ops::narrow(ops::narrow(x, 1, (x.dim(1) - height) / 2, height), 2, (x.dim(2) - width) / 2, width);
}

Value crop_to_aspect(const Value& x, const Expr& height, const Expr& width) {
  return crop_centre(x, ir::clamp(x.dim(2) * height / width, 1, x.dim(1)),
                     ir::clamp(x.dim(1) * width / height, 1, x.dim(2)));
}

Value pad_to_aspect(const Value& x, const Expr& height, const Expr& width, double fill) {
  const Dims margins{0, ir::max(x.dim(2) * height / width - x.dim(1), 0) / 2,
                     ir::max(x.dim(1) * width / height - x.dim(2), 0) / 2, 0};
  return ops::pad(x, margins, margins, ops::PadMode::Constant, fill);
}

/// TensorFlow 1 takes a pixel's corner for its position, unless it is told otherwise.
ops::Resizing read_resizing(Call& call) {
  const Setting method = call["interpolation"];
  const bool aligned = call["align_corners"].flag();
  if (call["half_pixel_centers"].flag(true)) return tensorflow_resizing(method, call["antialias"].flag());
  using enum ops::Interpolation;
  return {method.choice({"bilinear", "nearest"}) == 0 ? Linear : Nearest,
          aligned ? ops::Coordinates::AlignCorners : ops::Coordinates::Asymmetric,
          aligned ? ops::Rounding::HalfUp : ops::Rounding::Floor};
}

Value resize_pictures(Call& call, const Expr& height, const Expr& width) {
  const ops::Resizing resizing = read_resizing(call);
  const bool crop = call["crop_to_aspect_ratio"].flag(), pad = call["pad_to_aspect_ratio"].flag();
  const double fill = call["fill_value"].real(0);
  call["fill_mode"].choice({"constant"});
  return on_pictures(call, resized_input(call), [&](const Value& x) {
    const Value fitted = crop  ? crop_to_aspect(x, height, width)
                         : pad ? pad_to_aspect(x, height, width, fill)
                               : x;
    return ops::resize(fitted, {{1, height}, {2, width}}, resizing);
  });
}

Outputs resizing(Call& call) { return resize_pictures(call, call["height"].size(), call["width"].size()); }

Outputs resize_operation(Call& call) {
  const Dims size = call.dims(call["size"]);
  if (size.size() != 2) call["size"].reject("a height and a width");
  if (call["preserve_aspect_ratio"].flag()) call["preserve_aspect_ratio"].reject("false");
  return resize_pictures(call, size[0], size[1]);
}

Value crop_and_resize(const Value& x, int height, int width) {
  return ops::resize(crop_to_aspect(x, height, width), {{1, height}, {2, width}},
                     {ops::Interpolation::Linear});
}

Outputs center_crop(Call& call) {
  const int height = call["height"].size(), width = call["width"].size();
  return on_pictures(call, call.input(), [&](const Value& x) {
    const bool fits = ir::holds(x.dim(1) >= height) && ir::holds(x.dim(2) >= width);
    return fits ? crop_centre(x, height, width) : crop_and_resize(x, height, width);
  });
}

/// Keras 3 writes training=True into every call of an augmentation layer, and `predict` overrides it.
Outputs augmentation(Call& call) {
  if (call.scope().training && !call.since(3)) fail("training=True is not supported for augmentation");
  return call.input();
}

Outputs random_crop(Call& call) {
  const Value pictures = augmentation(call).tensors[0].value;
  if (call.since(3, 8)) return pictures;
  return on_pictures(call, pictures, [&](const Value& x) {
    return crop_and_resize(x, call["height"].size(), call["width"].size());
  });
}

/// The ends of `value_range`.
std::pair<double, double> value_range(Call& call) {
  const Setting range = call["value_range"];
  return range ? std::pair(range.at(0).real(), range.at(1).real()) : std::pair(0.0, 255.0);
}

Outputs auto_contrast(Call& call) {
  const auto range = value_range(call);
  const Value x = call.input();
  const auto stretch = [&](const std::vector<Expr>& e) {
    const Expr &pixel = e[0], &low = e[1], &high = e[2];
    return ir::select(high > low, (pixel - low) / (high - low) * (range.second - range.first) + range.first,
                      pixel);
  };
  // Keras takes these axes whatever the data_format.
  const std::vector<int> space{-3, -2};
  return ops::elementwise(
      {x, ops::reduce(x, Reducer::Min, space, true), ops::reduce(x, Reducer::Max, space, true)}, stretch);
}

/// (batch, rows, columns, channels, 256): what each level becomes in each tile.
Value equalizing_tables(const Value& levels, const Dims& grid, const Dims& tile, double clip_limit) {
  const Axis item(levels.dim(0)), row(grid[0]), column(grid[1]), channel(levels.dim(3)), level(256);
  const Axis y(tile[0]), x(tile[1]);
  const Expr found = levels(item, row * tile[0] + y, column * tile[1] + x, channel);
  Value counts = ir::compute({item, row, column, channel, level},
                             ir::sum({y, x}, ir::cast(DType::Float32, ir::eq(found, level))));
  const Expr area = ir::cast(DType::Float32, tile[0] * tile[1]);
  if (clip_limit > 0) {
    const Value clipped =
        ops::map(counts, [&](const Expr& n) { return ir::min(n, area * (clip_limit / 256)); });
    counts = ops::add(clipped, ops::mean(ops::subtract(counts, clipped), {-1}, true));
  }
  const Value running = ops::cumulative(counts, Reducer::Sum, -1);
  return ops::zip(running, ops::narrow(running, -1, 0, 1), [&](const Expr& n, const Expr& least) {
    return ir::clamp((n - least) * 255.0 / ir::select(ir::eq(area, least), 1.0, area - least), 0.0, 255.0);
  });
}

Outputs adaptive_equalization(Call& call) {
  const auto range = value_range(call);
  const double unit = (range.second - range.first) / 255;
  const Dims grid = ir::to_dims(call["tile_grid_size"].sizes(2, 8));
  return on_pictures(call, ops::cast(call.input(), DType::Float32), [&](const Value& pictures) {
    const Dims tile{ir::ceil_div(pictures.dim(1), grid[0]), ir::ceil_div(pictures.dim(2), grid[1])};
    const Value levels = ops::map(pictures, [&](const Expr& pixel) {
      return ir::cast(DType::Int32, ir::clamp((pixel - range.first) / unit, 0.0, 255.0));
    });
    const Dims rest{0, tile[0] * grid[0] - levels.dim(1), tile[1] * grid[1] - levels.dim(2), 0};
    const Value tables = equalizing_tables(ops::pad(levels, Dims(4, 0), rest, ops::PadMode::Symmetric), grid,
                                           tile, call["clip_limit"].real(4));
    // Blends the tables of the two tiles along an axis whose centres are nearest.
    const Axes at = ir::axes_for(pictures.shape());
    const auto blend = [&](int axis, const std::function<Expr(const Expr&)>& from_tile) {
      const Expr twice = at[axis + 1] * 2 + tile[axis], next = twice / (tile[axis] * 2);
      const Expr share =
          ir::cast(DType::Float32, twice % (tile[axis] * 2)) / ir::cast(DType::Float32, tile[axis] * 2);
      return from_tile(ir::max(next - 1, 0)) * (1.0 - share) +
             from_tile(ir::min(next, grid[axis] - 1)) * share;
    };
    const Expr level = blend(0, [&](const Expr& row) {
      return blend(1, [&](const Expr& column) {
        return tables(at[0], row, column, at[3], levels.at(ir::position(at)));
      });
    });
    return ir::compute(at, level * unit + range.first);
  });
}

Outputs to_grayscale(Call& call) {
  const Value grays = on_pictures(call, call.input(), [](const Value& x) {
    if (!ir::holds(ir::eq(x.dim(3), 3))) fail("the picture must have 3 channels");
    const Axis item(x.dim(0)), row(x.dim(1)), column(x.dim(2)), gray(1);
    const auto colour = [&](int channel) { return x(item, row, column, channel); };
    return ir::compute({item, row, column, gray}, colour(0) * 0.2989 + colour(1) * 0.587 + colour(2) * 0.114);
  });
  return ops::cast(grays, call.masked_input().value.dtype());
}

template <bool ToSpace>
Outputs move_blocks(Call& call) {
  const int block = call["block_size"].size();
  return with_channels_last(call, call.masked_input().value, 2, [&](const Value& x) {
    const Expr &batch = x.dim(0), &height = x.dim(1), &width = x.dim(2), &depth = x.dim(3);
    const Dims split = ToSpace ? Dims{batch, height, width, block, block, depth / block / block}
                               : Dims{batch, height / block, block, width / block, block, depth};
    const Dims joined = ToSpace ? Dims{batch, height * block, width * block, split[5]}
                                : Dims{batch, split[1], split[3], depth * block * block};
    return ops::reshape(ops::transpose(ops::reshape(x, split), {0, 1, 3, 2, 4, 5}), joined);
  });
}

}  // namespace

Value resized_input(Call& call) {
  return call.since(3, 6) && !is_float(call.masked_input().value.dtype()) ? call.masked_input().value
                                                                          : call.input();
}

ops::Resizing tensorflow_resizing(const Setting& method, bool antialias) {
  using enum ops::Interpolation;
  constexpr std::array kMethods{Linear, Nearest, Cubic, Lanczos3, Lanczos5, Gaussian, MitchellCubic, Area};
  ops::Resizing resizing{kMethods[method.choice(
      {"bilinear", "nearest", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic", "area"})]};
  if (resizing.interpolation == Nearest)
    return {Nearest, ops::Coordinates::HalfPixelForNearest, ops::Rounding::Floor};
  resizing.cubic_coefficient = -0.5;
  resizing.exclude_outside = antialias || resizing.interpolation != Linear;
  resizing.antialias = antialias;
  // TensorFlow looks the weights of a plain bicubic filter up in a table.
  if (resizing.interpolation == Cubic && !antialias) resizing.position_steps = 1024;
  return resizing;
}

void add_images(Kinds& kinds) {
  kinds.add({"Resizing", resizing, nullptr, Masks::Dropped, "", "data"});
  kinds.add({"CenterCrop", center_crop, nullptr, Masks::Dropped, "", "data"});
  kinds.add({"AutoContrast", auto_contrast, nullptr, Masks::Dropped, "data_format", "data"});
  kinds.add({"ContrastLimitedAdaptiveHistogramEqualization", adaptive_equalization, nullptr, Masks::Dropped,
             "", "data"});
  kinds.add({"RandomCrop", random_crop, nullptr, Masks::Dropped, "*", "data training"});
  for (const std::string_view name :
       words("AugMix CutMix Equalization MaxNumBoundingBoxes MixUp Mosaic RandAugment RandomBrightness "
             "RandomColorDegeneration RandomColorJitter RandomContrast RandomElasticTransform RandomErasing "
             "RandomFlip RandomGaussianBlur RandomGrayscale RandomHeight RandomHue RandomInvert "
             "RandomPerspective RandomPosterization RandomRotation RandomSaturation RandomSharpness "
             "RandomShear RandomTranslation RandomWidth RandomZoom Solarization")) {
    kinds.add({std::string(name), augmentation, nullptr, Masks::Dropped, "*", "data training"});
  }
  kinds.add_operation("Resize", "images", resize_operation);
  kinds.add_operation("RGBToGrayscale", "images", to_grayscale);
  kinds.add_operation("DepthToSpace", "x", move_blocks<true>);
  kinds.add_operation("SpaceToDepth", "x", move_blocks<false>);
}

}  // namespace gingham::frontend::layers
