#pragma once

// oneDNN called directly, on the same arrays as shoal. The kernel is made, and the weights are
// reordered, before the clock starts.

#include <dnnl.hpp>
#include <functional>
#include <vector>

#include "shoal/shoal.hpp"

namespace race {

/// One route on the arrays' own layouts, and one through the layouts that oneDNN prefers.
inline std::vector<std::function<void()>> onednn_routes(const shoal::View& x, const shoal::View& w,
                                                        const shoal::View& y,
                                                        const shoal::ConvOptions& options) {
  using dnnl::memory;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto wrap = [&](const shoal::ConstView& view) {
    const memory::desc layout({view.shape().begin(), view.shape().end()}, memory::data_type::f32,
                              memory::dims(view.strides().begin(), view.strides().end()));
    return memory(layout, engine, const_cast<void*>(view.data()));
  };
  const shoal::Shape groups{options.groups, w.shape()[0] / options.groups};
  const memory source = wrap(x);
  const memory target = wrap(y);
  const memory bias = wrap(*options.bias);
  const shoal::View grouped =
      options.groups > 1 ? w.reshape(groups.append(w.shape().axes(1, w.rank()))) : w;
  memory weights = wrap(grouped);
  const auto any = [](const shoal::View& view) {
    return memory::desc({view.shape().begin(), view.shape().end()}, memory::data_type::f32,
                        memory::format_tag::any);
  };
  const memory::dims stride(x.rank() - 2, options.stride[0]);
  const memory::dims pad(x.rank() - 2, options.pad[0]);

  std::vector<std::function<void()>> routes;
  for (const bool reorders : {false, true}) {
    const auto describe = [&](const auto&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
      return dnnl::convolution_forward::primitive_desc(engine, arguments...);
#else
      return dnnl::convolution_forward::primitive_desc({arguments...}, engine);
#endif
    };
    const auto plan =
        describe(dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
                 reorders ? any(x) : source.get_desc(), any(grouped), bias.get_desc(),
                 reorders ? any(y) : target.get_desc(), stride, pad, pad);
    const auto as = [&](const memory::desc& wanted, const memory& given) {
      return wanted == given.get_desc() ? given : memory(wanted, engine);
    };
    dnnl::stream stream(engine);
    memory filters(plan.weights_desc(), engine);
    dnnl::reorder(weights, filters).execute(stream, weights, filters);
    routes.emplace_back([=, conv = dnnl::convolution_forward(plan),
                         in = as(plan.src_desc(), source),
                         out = as(plan.dst_desc(), target)]() mutable {
      const auto move = [&](memory from, memory to) {
        if (from != to) dnnl::reorder(from, to).execute(stream, from, to);
      };
      move(source, in);
      conv.execute(stream, {{DNNL_ARG_SRC, in},
                            {DNNL_ARG_WEIGHTS, filters},
                            {DNNL_ARG_BIAS, bias},
                            {DNNL_ARG_DST, out}});
      move(out, target);
      stream.wait();
    });
  }
  return routes;
}

}  // namespace race
