#include <algorithm>
#include <optional>

#include "cli/chunks.hpp"
#include "cli/commands.hpp"
#include "cli/output_files.hpp"
#include "shoal/random.hpp"
#include "src/fail.hpp"

namespace shoal::cli {

Exit run(const Communicator& comm, const Generate& command) {
  constexpr std::string_view kOp = "generate";
  const Shape& shape = command.shape;
  const int rank = shape.rank();
  if (command.condition && (rank < 2 || shape[rank - 1] != shape[rank - 2])) {
    fail(kOp, "--condition makes square matrices, but --shape is {}", to_string(shape));
  }
  // A uniform array of two axes is as likely a long stack of vectors, so it is cut between rows.
  const int core_rank = command.condition ? 2 : std::min(rank - 1, 2);
  const Shape batch = shape.axes(0, rank - core_rank);
  const Shape matrix{core_rank == 2 ? shape[rank - 2] : 1, core_rank > 0 ? shape[rank - 1] : 1};
  const OutputSpec output{command.output, {npy::scalar_type_of(command.dtype), shape}};
  const bool is_empty = shape.count() == 0;

  OutputFiles files(comm, {&output, 1}, {});
  if (!is_empty) {
    const BatchedFile file{output.array.header(), core_rank};
    const Chunks chunks(comm, batch, command.dtype, {&file, 1});
    std::optional<Tensor> buffer;
    chunks.for_each(kOp, [&](const Box& chunk) {
      Context& ctx = comm.context();
      if (!buffer) {
        buffer.emplace(ctx, command.dtype, Shape{chunks.largest().extents.count()}.append(matrix));
      }
      const View matrices = buffer->view().slice(0, 0, chunk.extents.count());
      const RandomOptions random{command.seed, index_in_whole(batch, chunk, 0)};
      if (command.condition) {
        random_invertible(ctx, matrices, *command.condition, random);
      } else {
        random_uniform(ctx, matrices, random);
      }
      files.write(0, file.box_for(chunk), matrices.data());
      return Failures{};
    });
  }
  files.commit();
  return Exit::done;
}

}  // namespace shoal::cli
