// Times one call of a tensor op, in turns with a yardstick, and prints the best seconds of each.
// race.py runs it beside NumPy and PyTorch.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "benchmarks/native/native.hpp"
#include "shoal/shoal.hpp"

#ifdef TIMER_HAS_ONEDNN
#include "benchmarks/tensor/onednn_routes.hpp"
#endif

namespace race {
namespace {

using namespace shoal;
using Integers = std::vector<std::int64_t>;
using Route = std::function<void()>;

struct Request {
  std::string op;
  std::string dtype;
  Integers a;
  Integers b;
  Integers axes;
  /// "first", "last", "columns", or the size of a block of channels.
  std::string from = "first";
  std::string to = "first";
  std::int64_t stride = 1;
  std::int64_t pad = 0;
  std::int64_t groups = 1;
  bool relu = false;
  bool plans = false;
  bool quantized = false;
};

bool is_blocked(const std::string& form) { return std::isdigit(form[0]) != 0; }

class Race {
 public:
  explicit Race(const Request& request)
      : request_(request), dtype_(*std::ranges::find(kAllDTypes, request.dtype, [](DType dtype) {
          return name_of(dtype);
        })) {}

  void run() {
    const Tensor a = filled(request_.a, request_.from);
    if (request_.op == "reorder") return race_reorder(a);
    if (request_.op == "conv") return race_conv(a);
    const Op& op = find_op(request_.op);
    if (op.reducer != nullptr) return race_op(op, {a}, to_options(ReduceOptions{request_.axes}));
    const auto which = static_cast<BinaryOp>(&op - binary_ops().data());
    const std::optional<Quantization> form =
        request_.quantized ? std::optional(Quantization{0.02, 3}) : std::nullopt;
    race_op(op, {a, filled(request_.b, request_.to, 7)},
            to_options(which, {request_.relu, form, form, form}));
  }

 private:
  Tensor filled(const Shape& shape, const std::string& form, double highest = 100) {
    Layout layout(shape);
    if (form == "last") layout = channels_last(shape);
    if (form == "columns") layout = Layout::column_major(shape);
    if (is_blocked(form)) layout = channel_blocks(shape, std::stoi(form));
    Tensor tensor(ctx_, dtype_, layout);
    const Tensor values(ctx_, DType::float32, Shape{tensor.count(), 1, 1});
    linspace(ctx_, values, 1, highest);
    cast(ctx_, values.view().reshape(layout.shape()), tensor);
    return tensor;
  }

  static std::span<std::byte> bytes_of(const Tensor& tensor) {
    return {static_cast<std::byte*>(tensor.view().data()),
            tensor.count() * size_of(tensor.dtype())};
  }

  Tensor bytes(std::size_t count) {
    Tensor memory(ctx_, DType::uint8, Shape(count));
    fill(ctx_, memory, 1);
    return memory;
  }

  static void report(const Route& own, const std::vector<Route>& yardsticks) {
    constexpr int kRounds = 4;
    const auto seconds = [](const Route& route) {
      const auto start = std::chrono::steady_clock::now();
      route();
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    double best = HUGE_VAL;
    double yardstick = HUGE_VAL;
    for (int round = 0; round < kRounds; ++round) {
      best = std::min(best, seconds(own));
      for (const Route& route : yardsticks) yardstick = std::min(yardstick, seconds(route));
    }
    fmt::print("{} {}\n", best, yardstick);
  }

  /// The yardstick reads and writes as many bytes, in a plain loop.
  void race_op(const Op& op, const std::vector<Tensor>& operands, const Options& options) {
    const std::vector<ConstView> inputs(operands.begin(), operands.end());
    const Tensor out = allocate_outputs(ctx_, op, inputs, options).front();
    const View output = out;
    const Tensor written = bytes(std::max<std::size_t>(bytes_of(out).size(), 64));
    const std::size_t second = operands.size() > 1 ? bytes_of(operands[1]).size() : 0;
    const bool is_abreast = second == bytes_of(written).size();
    const Tensor read = bytes(bytes_of(operands[0]).size() + (is_abreast ? 0 : second));
    report([&] { shoal::apply(ctx_, op, inputs, {&output, 1}, options); }, {[&] {
             native::stream(bytes_of(read),
                            is_abreast ? bytes_of(operands[1]) : std::span<std::byte>(),
                            bytes_of(written));
           }});
  }

  void race_reorder(const Tensor& a) {
    const Tensor b = filled(request_.a, request_.to);
    const auto view_of = [&](const Tensor& tensor, const std::string& form) {
      return is_blocked(form) ? ChannelView(tensor, request_.a[1]) : ChannelView(tensor);
    };
    report([&] { reorder(ctx_, view_of(a, request_.from), view_of(b, request_.to)); }, {[&] {
             std::memcpy(b.view().data(), a.view().data(),
                         std::min(bytes_of(a).size(), bytes_of(b).size()));
           }});
  }

  void race_conv(const Tensor& x) {
    const Tensor w = filled(request_.b, "first");
    const Tensor bias = filled(w.shape().axes(0, 1), "first");
    const ConvOptions options{.bias = bias,
                              .stride = {request_.stride},
                              .pad = {request_.pad},
                              .groups = request_.groups,
                              .relu = request_.relu};
    const Tensor y = conv(ctx_, x, w, options);
    std::vector<Route> peers;
#ifdef TIMER_HAS_ONEDNN
    if (dtype_ == DType::float32) peers = onednn_routes(x, w, y, options);
#endif
    if (!request_.plans) return report([&] { conv(ctx_, x, w, y, options); }, peers);
    ConvPlan plan(ctx_, dtype_, x.shape(), w.shape(), options);
    plan.set_weights(ctx_, w);
    report([&] { plan.run(ctx_, x, y); }, peers);
  }

  Context ctx_;
  const Request& request_;
  DType dtype_;
};

}  // namespace
}  // namespace race

int main(int argc, char** argv) {
  race::Request request;
  CLI::App app("Times one call of a tensor op");
  std::vector<std::string> dtypes;
  dtypes.reserve(shoal::kAllDTypes.size());
  for (const shoal::DType dtype : shoal::kAllDTypes) dtypes.emplace_back(name_of(dtype));
  app.add_option("op", request.op)->required();
  app.add_option("dtype", request.dtype)->required()->check(CLI::IsMember(dtypes));
  app.add_option("--a", request.a)->delimiter(',')->required();
  app.add_option("--b", request.b)->delimiter(',');
  app.add_option("--axes", request.axes)->delimiter(',');
  app.add_option("--from", request.from);
  app.add_option("--to", request.to);
  app.add_option("--stride", request.stride);
  app.add_option("--pad", request.pad);
  app.add_option("--groups", request.groups);
  app.add_flag("--relu", request.relu);
  app.add_flag("--plan", request.plans);
  app.add_flag("--quantized", request.quantized);
  CLI11_PARSE(app, argc, argv);
  race::Race(request).run();
}
