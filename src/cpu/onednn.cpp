#include "src/cpu/onednn.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <string_view>
#include <unordered_map>

#include "src/conv/kept_kernels.hpp"

namespace shoal::cpu {
namespace {

using Dims = dnnl::memory::dims;
using Description = dnnl::memory::desc;
constexpr auto kFloat = dnnl::memory::data_type::f32;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

/// Without the leading axes that do nothing, since kernels for fewer axes are faster.
std::span<const ConvAxis> spatial_axes(const ConvJob& job) {
  std::span<const ConvAxis> axes = job.axes;
  while (axes.size() > 1 && axes[0].in == 1 && axes[0].out == 1 && axes[0].taps == 1 &&
         axes[0].pad == 0) {
    axes = axes.subspan(1);
  }
  return axes;
}

template <class Get>
Dims spatial(const ConvJob& job, Dims first, const Get& get) {
  for (const ConvAxis& axis : spatial_axes(job)) first.push_back(std::invoke(get, axis));
  return first;
}

/// Packed. With `channels` >= 0, that axis is the innermost.
Description packed(const Dims& dims, int channels) {
  Dims strides(dims.size(), 1);
  Index stride = channels < 0 ? 1 : dims[channels];
  for (int axis = static_cast<int>(dims.size()) - 1; axis >= 0; --axis) {
    if (axis == channels) continue;
    strides[axis] = stride;
    stride *= dims[axis];
  }
  return {dims, kFloat, strides};
}

Dims weights_dims(const ConvJob& job) {
  return spatial(
      job,
      job.groups > 1 ? Dims{job.groups, job.outputs, job.inputs} : Dims{job.outputs, job.inputs},
      &ConvAxis::taps);
}

dnnl::memory wrap(const Description& description, const void* data) {
  return {description, engine(), const_cast<void*>(data)};
}

/// One of several such arrays that lie end to end.
dnnl::memory wrap_nth(const Description& description, const void* first, Index n) {
  return wrap(description, static_cast<const std::byte*>(first) + n * description.get_size());
}

/// Whether the weights are best packed with their channels innermost, since they lie that way.
bool has_weights_last(const ConvJob& job) { return has_channels_last(job.w_strides); }

}  // namespace

std::optional<OneDnnConv> OneDnnConv::describe(const ConvJob& job) {
  const Index filters = job.groups * job.outputs;
  const Description x =
      packed(spatial(job, {job.batch, job.groups * job.inputs}, &ConvAxis::in), 1);
  const Description y = packed(spatial(job, {job.batch, filters}, &ConvAxis::out), 1);
  const Description w(weights_dims(job), kFloat, dnnl::memory::format_tag::any);
  const Dims strides = spatial(job, {}, &ConvAxis::stride);
  const Dims gaps = spatial(job, {}, [](const ConvAxis& axis) { return axis.dilation - 1; });
  const Dims before = spatial(job, {}, &ConvAxis::pad);
  const Dims after = spatial(job, {}, [](const ConvAxis& axis) {
    return std::max<Index>(axis.reach(axis.out) - axis.in - axis.pad, 0);
  });

  OneDnnConv conv;
  conv.groups_ = job.groups;
  const int channels = job.groups > 1 ? 2 : 1;
  conv.packed_form_ = packed(weights_dims(job), has_weights_last(job) ? channels : -1);
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  const auto kernel_name = [&](const Description& bias) -> std::string_view {
    constexpr auto kKind = dnnl::prop_kind::forward_inference;
    constexpr auto kAlgorithm = dnnl::algorithm::convolution_direct;
    try {
#if DNNL_VERSION_MAJOR >= 3
      conv.description_ = {engine(), kKind,   kAlgorithm, x,      w,     bias,
                           y,        strides, gaps,       before, after, attributes};
#else
      conv.description_ = {
          {kKind, kAlgorithm, x, w, bias, y, strides, gaps, before, after}, attributes, engine()};
#endif
    } catch (const dnnl::error&) {
      return {};
    }
    return conv.description_.impl_info_str();
  };
  if (job.has_bias) conv.bias_form_ = packed({filters}, -1);
  std::string_view name = kernel_name(conv.bias_form_);
  // Only the brgemm kernels are known to add their bias last. Some others start their sums with it.
  if (job.has_bias && !name.starts_with("brg")) {
    conv.bias_form_ = packed(spatial(job, {1, filters}, [](const ConvAxis&) { return 1; }), -1);
    conv.bias_argument_ = DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1;
    dnnl::post_ops steps;
    steps.append_binary(dnnl::algorithm::binary_add, conv.bias_form_);
    attributes.set_post_ops(steps);
    name = kernel_name({});
  }
  const auto mentions = [&](std::string_view part) {
    return name.find(part) != std::string_view::npos;
  };
  if (name.empty() || mentions("ref") || name.starts_with("gemm") || mentions(":gemm"))
    return std::nullopt;
  return conv;
}

std::optional<OneDnnConv> OneDnnConv::find(const Context& ctx, const ConvJob& job,
                                           const ConvJob& part) {
  if (job.kept == nullptr) return describe(part);
  KeptKernels::Key key{omp_get_max_threads(), part.batch, part.groups};
  for (auto* place = key.begin() + 3; const ConvAxis& axis : part.axes)
    place = std::ranges::copy(std::array{axis.in, axis.out, axis.stride, axis.pad}, place).out;
  const auto kept = job.kept->get<OneDnnConv>(key, [&]() -> std::shared_ptr<OneDnnConv> {
    std::optional<OneDnnConv> conv = describe(part);
    if (!conv) return nullptr;
    Arena measure;
    conv->reserve_weights(job, measure);
    conv->kept_.emplace(ctx, DType::uint8, Shape(measure.used()));
    Arena arena(static_cast<std::byte*>(conv->kept_->view().data()));
    conv->reserve_weights(job, arena);
    conv->make_kernel(ctx);
    return std::make_shared<OneDnnConv>(*conv);
  });
  return kept ? std::optional(*kept) : std::nullopt;
}

Index OneDnnConv::scratch_bytes() const {
  return static_cast<Index>(description_.scratchpad_desc().get_size());
}

void OneDnnConv::reserve_weights(const ConvJob& job, Arena& arena) {
  packed_.emplace(job, has_weights_last(job), arena);
  all_groups_ = job.groups;
  weights_ = arena.take<std::byte>(weights_offset(all_groups_));
}

Index OneDnnConv::weights_offset(Index group) const {
  return group / groups_ *
         round_up(static_cast<Index>(description_.weights_desc().get_size()), kCacheLine);
}

void OneDnnConv::reserve(const ConvJob& job, Arena& arena) {
  if (!kept_) reserve_weights(job, arena);
  bias_.emplace(job, arena);
}

void OneDnnConv::make_kernel(const Context& ctx) {
  packed_->fill(ctx);
  primitive_ = dnnl::convolution_forward(description_);
  dnnl::stream stream(engine());
  for (Index group = 0; group < all_groups_; group += groups_) {
    dnnl::memory from = wrap_nth(packed_form_, packed_->data(), group / groups_);
    dnnl::memory to = wrap(description_.weights_desc(), weights_ + weights_offset(group));
    dnnl::reorder(from, to).execute(stream, from, to);
    stream.wait();
  }
  packed_.reset();
}

void OneDnnConv::start(const Context& ctx) {
  if (!kept_) make_kernel(ctx);
  bias_->fill();
}

void OneDnnConv::run(const void* x, void* y, std::byte* scratch, Index first_group) const {
  std::unordered_map<int, dnnl::memory> arguments{
      {DNNL_ARG_SRC, wrap(description_.src_desc(), x)},
      {DNNL_ARG_WEIGHTS, wrap(description_.weights_desc(), weights_ + weights_offset(first_group))},
      {DNNL_ARG_DST, wrap(description_.dst_desc(), y)},
      {DNNL_ARG_SCRATCHPAD, wrap(description_.scratchpad_desc(), scratch)}};
  if (bias_->data() != nullptr)
    arguments[bias_argument_] = wrap_nth(bias_form_, bias_->data(), first_group / groups_);
  dnnl::stream stream(engine());
  primitive_.execute(stream, arguments);
  stream.wait();
}

}  // namespace shoal::cpu
