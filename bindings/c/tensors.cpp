#include "bindings/c/tensors.hpp"

#include <array>

#include "bindings/c/boundary.hpp"
#include "src/elementwise/generate.hpp"

namespace shoal::c {
namespace {

DType dtype_of(std::string_view op, std::string_view name, DLDataType given) {
  for (const DType dtype : kAllDTypes) {
    const DLDataType known = to_dlpack(dtype);
    if (given.code == known.code && given.bits == known.bits && given.lanes == 1) return dtype;
  }
  fail(op, "{} has type code {}, {} bits and {} lanes, which is none of shoal's dtypes", name,
       given.code, given.bits, given.lanes);
}

Device device_of(const Context& ctx, std::string_view op, std::string_view name, DLDevice given) {
  const int type = given.device_type;
  if (type == kDLCPU || type == kDLCUDAHost) return Device::cpu();
  if (type == kDLCUDA) return Device::cuda(given.device_id);
  if (type == kDLCUDAManaged) return ctx.device();
  fail(op, "{} has device type {}, which is neither host nor CUDA memory", name, type);
}

Shape shape_of(std::string_view op, std::string_view name, int ndim, const std::int64_t* extents) {
  if (ndim < 0 || ndim > kMaxRank) {
    fail(op, "{} has {} axes, but may have from 0 to {}", name, ndim, kMaxRank);
  }
  if (ndim > 0 && extents == nullptr) fail(op, "the shape of {} is a null pointer", name);
  return std::span(extents, static_cast<std::size_t>(ndim));
}

/// What a DLManagedTensor points to.
struct Exported {
  Tensor tensor;
  Shape shape = tensor.shape();
  Strides strides = tensor.strides();
  DLManagedTensor managed = {};
};

shoal_result generate_into(shoal_context* ctx, const Rule& rule, const DLTensor* out) {
  return guarded([&] {
    Context& context = context_of(rule.name(), ctx);
    generate(context, rule, view_of(context, rule.name(), "out", out));
  });
}

}  // namespace

DLDevice to_dlpack(Device device) {
  return {device.kind == DeviceKind::cuda ? kDLCUDA : kDLCPU, device.index};
}

DLDataType to_dlpack(DType dtype) {
  const std::array all{SHOAL_BOOL,    SHOAL_INT8,    SHOAL_UINT8,     SHOAL_INT32,     SHOAL_INT64,
                       SHOAL_FLOAT32, SHOAL_FLOAT64, SHOAL_COMPLEX64, SHOAL_COMPLEX128};
  static_assert(all.size() == kAllDTypes.size());
  return all[static_cast<std::size_t>(dtype)];
}

View view_of(const Context& ctx, std::string_view op, std::string_view name,
             const DLTensor* tensor) {
  const DLTensor& given = *not_null(op, name, tensor);
  const Shape shape = shape_of(op, name, given.ndim, given.shape);
  auto* const base = static_cast<std::byte*>(given.data);
  return {base == nullptr ? nullptr : base + given.byte_offset, dtype_of(op, name, given.dtype),
          given.strides == nullptr ? Layout(shape)
                                   : Layout(shape, shape_of(op, name, given.ndim, given.strides)),
          device_of(ctx, op, name, given.device)};
}

ManagedTensor to_dlpack(const Tensor& tensor) {
  void* const data = tensor.view().data();
  auto* const owner = new Exported{tensor};
  owner->managed.dl_tensor = {data,
                              to_dlpack(tensor.device()),
                              tensor.rank(),
                              to_dlpack(tensor.dtype()),
                              owner->shape.begin(),
                              owner->strides.begin(),
                              0};
  owner->managed.manager_ctx = owner;
  owner->managed.deleter = [](DLManagedTensor* self) {
    delete static_cast<Exported*>(self->manager_ctx);
  };
  return ManagedTensor(&owner->managed);
}

}  // namespace shoal::c

using namespace shoal::c;

shoal_result shoal_allocate(shoal_context* ctx, DLDataType dtype, int ndim, const int64_t* shape,
                            DLManagedTensor** tensor) {
  return guarded([&] {
    constexpr std::string_view kOp = "allocate";
    *not_null(kOp, "the place for the tensor", tensor) = nullptr;
    const shoal::Tensor memory(context_of(kOp, ctx), dtype_of(kOp, "the tensor", dtype),
                               shape_of(kOp, "the tensor", ndim, shape));
    *tensor = to_dlpack(memory).release();
  });
}

shoal_result shoal_copy(shoal_context* ctx, const DLTensor* from, const DLTensor* to) {
  return guarded([&] {
    constexpr std::string_view kOp = "copy";
    shoal::Context& context = context_of(kOp, ctx);
    shoal::copy(context, view_of(context, kOp, "the source", from),
                view_of(context, kOp, "the destination", to));
  });
}

shoal_result shoal_fill(shoal_context* ctx, const DLTensor* out, double value) {
  return generate_into(ctx, {shoal::Rule::Kind::fill, value}, out);
}

shoal_result shoal_arange(shoal_context* ctx, const DLTensor* out, double start, double step) {
  return generate_into(ctx, {shoal::Rule::Kind::arange, start, step}, out);
}

shoal_result shoal_linspace(shoal_context* ctx, const DLTensor* out, double start, double stop,
                            int endpoint) {
  return generate_into(ctx, {shoal::Rule::Kind::linspace, start, stop, endpoint != 0}, out);
}
