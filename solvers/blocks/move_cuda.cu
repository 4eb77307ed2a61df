#include <cstdint>

#include "solvers/blocks/move.hpp"
#include "src/cuda/launch.cuh"
#include "src/cuda/queue_of.hpp"

namespace shoal::cuda {
namespace {

/// Neighbouring threads take neighbouring words. A group that is moved has under 2^32 of them.
struct MoveWords {
  static constexpr int kThreads = 256;
  using Word = std::uint32_t;
  BlockMove move;
  Word per_element;
  Word per_block;

  __device__ void operator()() const {
    for (Index i = grid_thread(); i < move.count * per_block; i += grid_threads()) {
      const Word block = static_cast<Word>(i) / per_block;
      const Word within = static_cast<Word>(i) % per_block;
      const Index element = (move.offsets[block] + within / per_element) * move.stride;
      Word& scattered =
          reinterpret_cast<Word*>(move.scattered)[element * per_element + within % per_element];
      Word& packed = reinterpret_cast<Word*>(move.packed)[i];
      (move.gathers ? packed : scattered) = move.gathers ? scattered : packed;
    }
  }
};

}  // namespace

void move_blocks(const Context& ctx, const BlockMove& move) {
  const Queue& queue = queue_of(ctx);
  const auto per_element =
      static_cast<MoveWords::Word>(move.element_size / sizeof(MoveWords::Word));
  const auto per_block = static_cast<MoveWords::Word>(move.length * per_element);
  launch(queue, {looping_blocks(queue, ceil_div(move.count * per_block, MoveWords::kThreads))},
         MoveWords{move, per_element, per_block});
}

}  // namespace shoal::cuda
