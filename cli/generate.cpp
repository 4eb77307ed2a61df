#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "cli/commands.hpp"
#include "cli/stream.hpp"
#include "cli/summary.hpp"
#include "shoal/random.hpp"
#include "src/fail.hpp"

namespace shoal::cli {
namespace {

constexpr std::string_view kOp = "generate";

class RandomSlot final : public Slot {
 public:
  RandomSlot(const Generate& command, const Workload& workload, const Shape& matrix,
             const Chunks& chunks, const OutputFiles& files)
      : command_(command),
        workload_(workload),
        files_(files),
        ctx_(chunks.context),
        buffer_(ctx_, command.dtype, Shape{chunks.tile.count()}.append(matrix)) {}

  void start(const Box& chunk, Tally& tally) override {
    Stopwatch clock;
    const View matrices = buffer_.view().slice(0, 0, chunk.extents.count());
    const RandomOptions random{command_.seed, index_in_whole(workload_.space, chunk, 0)};
    if (command_.condition) {
      random_invertible(ctx_, matrices, *command_.condition, random);
    } else {
      random_uniform(ctx_, matrices, random);
    }
    tally.times.compute += clock.lap();
    files_.write(0, workload_.operands.front().box_for(chunk), matrices.data());
    tally.times.io += clock.lap();
  }

 private:
  const Generate& command_;
  const Workload& workload_;
  const OutputFiles& files_;
  Context ctx_;
  Tensor buffer_;
};

}  // namespace

Exit run(Job& job, const Generate& command) {
  const Shape& shape = command.shape;
  const int rank = shape.rank();
  if (command.condition && (rank < 2 || shape[rank - 1] != shape[rank - 2])) {
    fail(kOp, "--condition makes square matrices, but --shape is {}", to_string(shape));
  }
  // A uniform array of two axes is as likely a long stack of vectors, so it is cut between rows.
  const int core_rank = command.condition ? 2 : std::min(rank - 1, 2);
  const Shape batch = shape.axes(0, rank - core_rank);
  const Shape matrix{core_rank == 2 ? shape[rank - 2] : 1, core_rank > 0 ? shape[rank - 1] : 1};
  const npy::Writer array(npy::scalar_type_of(command.dtype), shape);
  const Workload workload = Workload::of(
      batch, {over_leading_axes(array.header(), batch.rank(), array.header().type.bytes)});

  Work work{.name = std::string(kOp),
            .terms = {{"the command", std::string(kOp)},
                      {"--shape", to_string(shape)},
                      {"--dtype", std::string(name_of(command.dtype))},
                      {"--seed", fmt::to_string(command.seed)}},
            .inputs = {},
            .outputs = {{command.output, array}},
            .passes = {}};
  if (command.condition) work.terms["--condition"] = fmt::to_string(*command.condition);
  job.choose_device("generate runs only on the CPU");
  if (shape.count() > 0) {
    work.passes.push_back({workload, job.context_options(), [&](const OutputFiles& files) {
                             return [&](const Chunks& chunks) {
                               return std::make_unique<RandomSlot>(command, workload, matrix,
                                                                   chunks, files);
                             };
                           }});
  }
  const Subject subject = core_rank == 2 ? Subject{kOp, "matrices", batch.count()}
                                         : Subject{kOp, "elements", shape.count()};
  return conclude(job, command.streaming, subject, stream(job, command.streaming, work));
}

}  // namespace shoal::cli
