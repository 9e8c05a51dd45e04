// A product takes four phases. The vector cores compute each factor into the workspace, with its
// channels side by side. The cube multiplies them, and the vector cores apply what follows.
//
// An image's padded rows lie end to end, so a tap is a shift along its pixels. The pixels that this
// makes up between two rows are computed, and never read.
#include <algorithm>

#include "claim.hpp"
#include "product.hpp"

namespace tg::ascend {
namespace {

/// Rows of a fractal, each of which is one block.
constexpr std::int64_t fractal = 16;
/// Fewer rows, columns or terms leave the cube mostly idle.
constexpr std::int64_t least_side = 4;
/// Of the channels of one step.
constexpr std::int64_t step_bytes = 256;
/// A copy's gaps have 16 bits.
constexpr std::int64_t longest_pitch_bytes = 0xFFFF * block_bytes;

/// L1 holds a slab of the image as NC1HWC0, which for a matrix is FRACTAL_NZ, and the filters of
/// one tap as FRACTAL_Z. The sums in L0C are FRACTAL_NZ.
constexpr const char* cube_loops = R"(constexpr int32_t C0 = 32 / sizeof(T);
TPipe pipe;
TQue<TPosition::A1, 1> images;
TQue<TPosition::B1, 1> filters;
TQue<TPosition::A2, 1> lefts;
TQue<TPosition::B2, 1> rights;
TQue<TPosition::CO1, 1> sums;
pipe.InitBuffer(images, 2, SLAB * DEPTH * sizeof(T));
pipe.InitBuffer(filters, 2, COLUMNS * DEPTH * sizeof(T));
pipe.InitBuffer(lefts, 2, ROWS * DEPTH * sizeof(T));
pipe.InitBuffer(rights, 2, COLUMNS * DEPTH * sizeof(T));
pipe.InitBuffer(sums, 2, ROWS * COLUMNS * sizeof(float));
{0}
for (int64_t task = GetBlockIdx(); task < TASKS; task += GetBlockNum()) {{
const int64_t column = task % (WIDTH / COLUMNS) * COLUMNS;
const int64_t row = task / (WIDTH / COLUMNS) % (HEIGHT / ROWS) * ROWS;
const int64_t layer = task / (WIDTH / COLUMNS) / (HEIGHT / ROWS);
LocalTensor<float> sum = sums.AllocTensor<float>();
for (int64_t channel = 0; channel < CHANNELS; channel += DEPTH) {{
const int32_t k = tg_least(DEPTH, CHANNELS - channel), c1 = (k + C0 - 1) / C0;
LocalTensor<T> nc1hwc0 = images.AllocTensor<T>();
for (int32_t i = 0; i < c1; ++i) {{
DataCopy(nc1hwc0[i * SLAB * C0], image[(layer * PIXELS + row) * PITCH + channel + i * C0],
DataCopyParams(SLAB, 1, PITCH / C0 - 1, 0));
}}
images.EnQue(nc1hwc0);
nc1hwc0 = images.DeQue<T>();
for (int32_t tap = 0; tap < TAPS; ++tap) {{
const int64_t first = (layer / IMAGES * TAPS + tap) * WIDTH + column;
LocalTensor<T> fractal_z = filters.AllocTensor<T>();
for (int32_t i = 0; i < c1; ++i) {{
DataCopy(fractal_z[i * COLUMNS * C0], filter[first * PITCH + channel + i * C0],
DataCopyParams(COLUMNS, 1, PITCH / C0 - 1, 0));
}}
filters.EnQue(fractal_z);
fractal_z = filters.DeQue<T>();
LocalTensor<T> left = lefts.AllocTensor<T>();
LocalTensor<T> right = rights.AllocTensor<T>();
for (int32_t i = 0; i < ROWS; i += 16) {{
LoadData(left[i * c1 * C0], nc1hwc0[(shifts[tap] + i) * C0],
LoadData2DParams(0, c1, SLAB / 16, 0, 0, false, 0));
}}
LoadData(right, fractal_z, LoadData2DParams(0, c1 * COLUMNS / 16, 1, 0, 0, false, 0));
filters.FreeTensor(fractal_z);
lefts.EnQue(left);
rights.EnQue(right);
left = lefts.DeQue<T>();
right = rights.DeQue<T>();
Mmad(sum, left, right, MmadParams(ROWS, COLUMNS, k, 0, false, channel == 0 && tap == 0));
PipeBarrier<PIPE_M>();
lefts.FreeTensor(left);
rights.FreeTensor(right);
}}
images.FreeTensor(nc1hwc0);
}}
sums.EnQue(sum);
sum = sums.DeQue<float>();
const int64_t corner = (layer * HEIGHT + row) * WIDTH + column;
{1}
sums.FreeTensor(sum);
}}
)";

constexpr const char* direct_exit =
    "Fixpipe(result[corner], sum, FixpipeParamsV220(COLUMNS, ROWS, ROWS, WIDTH, false));";

constexpr const char* exit_queue = R"(TQue<TPosition::CO2, 1> exits;
pipe.InitBuffer(exits, 2, ROWS * COLUMNS * sizeof(float));)";

constexpr const char* exit_through_buffer =
    R"(LocalTensor<float> fractal_nz = exits.AllocTensor<float>();
DataCopyEnhancedParams by_fractals;
by_fractals.blockMode = BlockMode::BLOCK_MODE_MATRIX;
DataCopy(fractal_nz, sum, DataCopyParams(1, ROWS * COLUMNS / 256, 0, 0), by_fractals);
exits.EnQue(fractal_nz);
fractal_nz = exits.DeQue<float>();
for (int32_t i = 0; i < COLUMNS; i += 16) {
DataCopy(result[corner + i], fractal_nz[i * ROWS], DataCopyParams(ROWS, 2, 0, WIDTH / 8 - 2));
}
exits.FreeTensor(fractal_nz);)";

/// The side of tiles that cover `size` evenly, and are no longer than `most`.
std::int64_t even_tile(std::int64_t size, std::int64_t most) {
  return round_up(ceil_div(size, ceil_div(size, most)), fractal);
}

class CubeWriter {
 public:
  CubeWriter(const Outline& outline, const Chip& chip, Product product)
      : outline_(outline),
        chip_(chip),
        product_(std::move(product)),
        size_(sdk::byte_size(product_.dtype)),
        layers_(product_.batch) {
    order_channels();
    std::int64_t rows = outline.volume(product_.rows);
    if (!product_.windows.empty()) {
      images_ = std::exchange(rows, 1);
      layers_.insert(layers_.end(), product_.rows.begin(), product_.rows.end());
      product_.rows.clear();
    }
    std::int64_t pitch = 1;
    std::ranges::reverse(product_.windows);
    for (const Window& window : product_.windows) {
      pitches_.push_back(pitch);
      rows += (outline.extent(window.pixel) - 1) * pitch;
      const std::vector<std::int64_t> inner = std::exchange(shifts_, {});
      for (std::int64_t tap = 0; tap < outline.extent(window.tap); ++tap) {
        for (const std::int64_t shift : inner)
          shifts_.push_back(shift + (window.step * tap - lowest(window)) * pitch);
      }
      pitch *= span(window);
    }
    // Two tiles of either factor fit L0, and two of sums fit L0C.
    std::int64_t side = (chip.l0 << 10) / 2 / step_bytes;
    while (2 * side * side * 4 > chip.l0c << 10) side -= fractal;
    const std::int64_t columns = outline.volume(product_.columns);
    is_worthwhile_ = std::min({rows, columns, outline.volume(outline.folded)}) >= least_side;
    tile_rows_ = even_tile(rows, side);
    tile_columns_ = even_tile(columns, side);
    height_ = round_up(rows, tile_rows_);
    width_ = round_up(columns, tile_columns_);
    halo_ = round_up(std::ranges::max(shifts_), fractal);
    pitch_ = round_up(outline.volume(product_.channels), line_bytes / size_);
  }

  bool suits() const {
    return is_worthwhile_ && std::max(pitch_ * size_, width_ * 4) <= longest_pitch_bytes &&
           2 * (tile_rows_ + halo_ + tile_columns_) * step_bytes <= chip_.l1 << 10;
  }

  Launches write() {
    const std::int64_t layers = outline_.volume(layers_);
    image_at_ = launches_.reserve(layers * (height_ + halo_) * pitch_ * size_);
    filter_at_ =
        launches_.reserve(layers / images_ * std::ssize(shifts_) * width_ * pitch_ * size_);
    result_at_ = launches_.reserve(layers * height_ * width_ * 4);
    launches_.phases = {vector_phase(pack_image(), chip_), vector_phase(pack_filter(), chip_),
                        multiply(), vector_phase(finish(), chip_)};
    return std::move(launches_);
  }

 private:
  std::int64_t lowest(const Window& window) const {
    return std::min<std::int64_t>(window.step * (outline_.extent(window.tap) - 1), 0);
  }
  std::int64_t span(const Window& window) const {
    return outline_.extent(window.pixel) +
           std::abs(window.step) * (outline_.extent(window.tap) - 1);
  }

  /// The factors are computed in tiles along the last channel axis, so it is the longest.
  void order_channels() {
    std::ranges::stable_sort(product_.channels, {}, [&](Id axis) { return outline_.extent(axis); });
  }

  static void append(Rewriter::Terms& terms, const Rewriter::Terms& more) {
    terms.insert(terms.end(), more.begin(), more.end());
  }

  /// A factor in the cube's dtype.
  Id narrowed(Rewriter& kernel, Id factor) const {
    const tg_inst& inst = outline_[factor];
    if (inst.dtype == product_.dtype) return kernel.copy(factor);
    if (inst.op == TG_OP_CAST) return kernel.copy(inst.args[0]);
    return kernel.add(TG_OP_CAST, product_.dtype, {kernel.copy(factor)});
  }

  Outline pack_image() const {
    Rewriter kernel(outline_, "_image");
    Rewriter::Terms place = kernel.dense(layers_, (height_ + halo_) * pitch_);
    append(place, kernel.dense(product_.rows, pitch_));
    append(place, kernel.dense(product_.channels, 1));
    for (std::size_t i = 0; const Window& window : product_.windows) {
      const Id pixel = kernel.axis(span(window));
      kernel.bind(window.pixel, kernel.sum({{pixel, 1}}, lowest(window)));
      kernel.bind(window.tap, kernel.integer(0));
      place.push_back({pixel, pitches_[i++] * pitch_});
    }
    kernel.store(narrowed(kernel, product_.image), image_at_, place);
    return kernel.finish();
  }

  Outline pack_filter() const {
    Rewriter kernel(outline_, "_filter");
    Ids outer;
    for (const Window& window : product_.windows) outer.insert(outer.begin(), window.tap);
    outer.insert(outer.begin(), product_.batch.begin(), product_.batch.end());
    Rewriter::Terms place = kernel.dense(outer, width_ * pitch_);
    append(place, kernel.dense(product_.columns, pitch_));
    append(place, kernel.dense(product_.channels, 1));
    kernel.store(narrowed(kernel, product_.filter), filter_at_, place);
    return kernel.finish();
  }

  Phase multiply() const {
    const std::int64_t tasks =
        outline_.volume(layers_) * (height_ / tile_rows_) * (width_ / tile_columns_);
    Phase phase{"tg_" + outline_.kernel.name, Unit::Cube,
                static_cast<std::uint32_t>(std::min<std::int64_t>(tasks, chip_.cube_cores))};
    std::string& body = phase.body;
    add_line(body, "using T = {};", element_type(product_.dtype));
    add_line(body, "constexpr int32_t ROWS = {}, COLUMNS = {}, DEPTH = {}, SLAB = {}, TAPS = {};",
             tile_rows_, tile_columns_, std::min(step_bytes / size_, pitch_), tile_rows_ + halo_,
             shifts_.size());
    add_line(body, "constexpr int64_t HEIGHT = {}, WIDTH = {}, PIXELS = {}, IMAGES = {};", height_,
             width_, height_ + halo_, images_);
    add_line(body, "constexpr int64_t CHANNELS = {}, PITCH = {}, TASKS = {};",
             outline_.volume(product_.channels), pitch_, tasks);
    std::string shifts;
    for (const std::int64_t shift : shifts_)
      shifts += fmt::format("{}{}", shifts.empty() ? "" : ", ", shift);
    add_line(body, "const int32_t shifts[TAPS] = {{{}}};", shifts);
    const auto declare = [&](const char* type, const char* name, std::int64_t start) {
      add_line(body, "GlobalTensor<{0}> {1};\n{1}.SetGlobalBuffer((__gm__ {0}*)(b{2} + {3}));",
               type, name, outline_.kernel.binding_access.size(), start);
    };
    declare("T", "image", image_at_);
    declare("T", "filter", filter_at_);
    declare("float", "result", result_at_);
    const bool is_direct = chip_.core.is_split;
    add_line(body, cube_loops, is_direct ? "" : exit_queue,
             is_direct ? direct_exit : exit_through_buffer);
    return phase;
  }

  Outline finish() const {
    Rewriter kernel(outline_, "_finish");
    Rewriter::Terms place = kernel.dense(layers_, height_ * width_);
    append(place, kernel.dense(product_.rows, width_));
    append(place, kernel.dense(product_.columns, 1));
    for (std::size_t i = 0; const Window& window : product_.windows)
      place.push_back({kernel.copy(window.pixel), pitches_[i++] * width_});
    kernel.bind(outline_.folds[0], kernel.load(TG_F32, result_at_, place));
    for (const Id store : outline_.stores) kernel.copy(store);
    return kernel.finish();
  }

  const Outline& outline_;
  const Chip& chip_;
  /// Its windows are innermost first.
  Product product_;
  std::int64_t size_;
  /// The axes that pick one matrix of the image; `images_` of those share a filter.
  Ids layers_;
  std::int64_t images_ = 1;
  /// In pixels: between neighbours along each window, and from a result to each of its taps.
  std::vector<std::int64_t> pitches_, shifts_{0};
  bool is_worthwhile_ = false;
  std::int64_t tile_rows_ = 0, tile_columns_ = 0;
  /// Of one matrix of results, in whole tiles; and the pixels that its taps read beyond it.
  std::int64_t height_ = 0, width_ = 0, halo_ = 0;
  /// Of a pixel's channels, in elements.
  std::int64_t pitch_ = 0;
  std::int64_t image_at_ = 0, filter_at_ = 0, result_at_ = 0;
  Launches launches_;
};

}  // namespace

std::optional<Launches> cube_launches(const Outline& outline, const Chip& chip) {
  for (const bool with_windows : {true, false}) {
    const std::optional<Product> product = find_product(outline, chip.core.cube, with_windows);
    if (!product) break;
    if (CubeWriter writer(outline, chip, *product); writer.suits()) return writer.write();
  }
  return std::nullopt;
}

}  // namespace tg::ascend
