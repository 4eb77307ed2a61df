// fill, arange and linspace, a chunk at a time.

#include <memory>

#include "cli/commands.hpp"
#include "cli/staging.hpp"
#include "cli/stream.hpp"
#include "cli/summary.hpp"
#include "src/fail.hpp"

namespace shoal::cli {
namespace {

class RuleSlot final : public Slot {
 public:
  RuleSlot(const Rule& rule, DType dtype, const Shape& shape, const Chunks& chunks,
           const OutputFiles& files)
      : rule_(rule),
        shape_(shape),
        files_(files),
        ctx_(chunks.context),
        values_(ctx_, dtype, chunks.tile) {}

  void start(const Box& chunk, Tally& tally) override {
    const Stopwatch clock;
    chunk_ = chunk;
    const Layout layout(chunk.extents);
    generate(ctx_, rule_, values_.on_device(layout), shape_, chunk.origin);
    values_.download(ctx_, layout);
    tally.times.compute += clock.seconds();
  }

  void finish(Tally& tally) override {
    Stopwatch clock;
    ctx_.synchronize();
    tally.times.compute += clock.lap();
    files_.write(0, chunk_, values_.on_host(Layout(chunk_.extents)).data());
    tally.times.io += clock.lap();
  }

 private:
  const Rule& rule_;
  const Shape& shape_;
  const OutputFiles& files_;
  Context ctx_;
  Staged values_;
  Box chunk_;
};

/// What NumPy makes of Python's numbers.
DType usual_dtype(const WriteRule& command) {
  const Rule& rule = command.rule;
  DType dtype = rule.kind == Rule::Kind::linspace ? DType::float64 : DType::int64;
  for (const Number& number : {rule.first, rule.second, command.stop.value_or(0)}) {
    const auto* const value = std::get_if<std::complex<double>>(&number.value());
    if (value != nullptr && value->imag() != 0) return DType::complex128;
    if (value != nullptr) dtype = DType::float64;
  }
  return dtype;
}

}  // namespace

Exit run(Job& job, const WriteRule& command) {
  const Rule& rule = command.rule;
  if (!command.shape && !command.stop) fail(rule.name(), "{} needs --stop or --shape", rule.name());
  const DType dtype = command.dtype.value_or(usual_dtype(command));
  const Shape shape = command.stop
                          ? Shape(arange_count(dtype, rule.first, *command.stop, rule.second))
                          : *command.shape;
  check_rule(rule, dtype, shape);

  const npy::Writer array(npy::scalar_type_of(dtype), shape);
  Work work{.name = std::string(rule.name()),
            .terms = {{"the command", std::string(rule.name())},
                      {"the numbers", to_string(rule)},
                      {"--shape", to_string(shape)},
                      {"--dtype", std::string(name_of(dtype))}},
            .inputs = {},
            .outputs = {{command.output, array}},
            .passes = {}};
  job.choose_device();
  if (shape.count() > 0) {
    const Operand output =
        over_leading_axes(array.header(), shape.rank(), array.header().type.bytes);
    work.passes.push_back(
        {Workload::of(shape, {output}), job.context_options(), [&](const OutputFiles& files) {
           return [&](const Chunks& chunks) {
             return std::make_unique<RuleSlot>(rule, dtype, shape, chunks, files);
           };
         }});
  }
  return conclude(job, command.streaming, {rule.name(), "elements", shape.count()},
                  stream(job, command.streaming, work));
}

}  // namespace shoal::cli
