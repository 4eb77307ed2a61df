#include "cli/stream.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "cli/progress.hpp"
#include "cli/report.hpp"
#include "cli/signals.hpp"
#include "distributed/agreement.hpp"
#include "shoal/distributed/distribution.hpp"
#include "src/fail.hpp"
#include "src/scalar.hpp"

namespace shoal::cli {
namespace {

// The ranks meet this often. mpirun leaves only a second between SIGTERM and SIGKILL.
constexpr double kSecondsPerRound = 0.4;

/// The blocks of a pass that are still to do, dealt out in order.
struct Deal {
  Deal(const Shape& space, const Shape& block, const Ranges& finished, int ranks)
      : blocks(whole_box(space), block),
        open(finished.complement(blocks.count())),
        shares(Distribution::balanced(0, open.count(), ranks)) {}

  /// Of the whole pass, when so many of the open blocks are done.
  [[nodiscard]] double fraction(double done) const {
    return 1 - (static_cast<double>(open.count()) - done) / static_cast<double>(blocks.count());
  }

  Tiling blocks;
  Ranges open;
  Distribution shares;
};

/// What the ranks decide together after each round.
struct Verdict {
  bool is_complete;
  bool stops;
  bool saves;
  /// Of the slowest rank's share.
  double fraction_left;
};

class Stream {
 public:
  Stream(const Job& job, const Streaming& options, const Work& work)
      : job_(job),
        comm_(job.comm()),
        options_(options),
        work_(work),
        files_(comm_, work.outputs, work.inputs) {}

  Outcome run() {
    std::vector<Chunks> plans;
    std::vector<Shape> blocks;
    for (const Pass& pass : work_.passes) {
      // All ranks must cut the same blocks, though their threads and devices may differ.
      Shape& block = blocks.emplace_back(pass.workload.space);
      const auto plan = [&] {
        block = plans
                    .emplace_back(
                        plan_chunks(pass.workload, pass.context, comm_.size(), options_.memory))
                    .tile;
      };
      agree(comm_, work_.name, "planning", plan, {block.begin(), block.end()});
    }
    open(blocks.empty() ? Shape{} : blocks.front());
    for (std::size_t i = 0; i < plans.size() && outcome_.is_complete; ++i) {
      const Shape& space = work_.passes[i].workload.space;
      run_pass(work_.passes[i], plans[i],
               i == 0 ? Deal(space, record_.block, record_.finished, comm_.size())
                      : Deal(space, blocks[i], {}, comm_.size()));
    }
    Stopwatch closing;
    if (outcome_.is_complete) {
      agree(comm_, work_.name, "checking the inputs", work_.check_inputs);
      files_.commit();
    }
    outcome_.times.io += closing.lap();
    outcome_.findings = record_.findings;
    outcome_.seconds = clock_.seconds();
    return outcome_;
  }

 private:
  void open(const Shape& block) {
    const std::optional<std::string> text = files_.read_record();
    if (options_.resumes && text) {
      agree(comm_, work_.name, "resuming", [&] {
        // Only rank 0 judges the terms, since other nodes may hold their own copies of an input.
        const Shape space = work_.passes.empty() ? Shape{} : work_.passes.front().workload.space;
        record_ = parse_record(files_.record_name(), *text, space,
                               comm_.rank() == 0 ? &work_.terms : nullptr);
      });
      files_.reopen(record_.token);
      return;
    }
    record_ = {
        work_.terms, files_.start_afresh(options_.resumes, options_.is_quiet), block, {}, {}};
  }

  [[nodiscard]] bool is_speaker() const { return comm_.rank() == 0 && !options_.is_quiet; }

  void run_pass(const Pass& pass, const Chunks& chunks, const Deal& deal) {
    const bool is_first = &pass == &work_.passes.front();
    const Index first = deal.shares.first(comm_.rank());
    const Index count = deal.shares.count(comm_.rank());
    Lanes lanes(
        chunks, pass.prepare(files_), [&](Index i) { return deal.blocks[deal.open[first + i]]; },
        count);
    std::optional<Progress> progress;
    if (is_first) outcome_.resumed_at = deal.fraction(0);
    if (is_first && is_speaker()) {
      progress.emplace(fmt::format("{} on {}", work_.name, job_.where()), outcome_.resumed_at);
    }
    for (Verdict verdict{}; !verdict.is_complete && outcome_.is_complete;) {
      verdict = run_round(lanes, count);
      if (!verdict.is_complete && progress) {
        progress->show(
            deal.fraction((1 - verdict.fraction_left) * static_cast<double>(deal.open.count())));
      }
      outcome_.is_complete = verdict.is_complete || !verdict.stops;
      const bool saves = !verdict.is_complete && (verdict.stops || (verdict.saves && is_first));
      if (saves || verdict.is_complete) collect(is_first ? &deal : nullptr, lanes.finished());
      if (saves) save();
    }
  }

  Verdict run_round(Lanes& lanes, Index count) {
    constexpr Index kSteps = 1 << 20;
    std::array<Index, 3> votes{};
    auto& [steps_left, stops, saves] = votes;
    Stopwatch meeting;
    const auto work = [&] {
      lanes.work_for(std::min(kSecondsPerRound, options_.checkpoint_seconds), tally_);
      const auto left = static_cast<double>(count - lanes.finished());
      steps_left = left == 0 ? 0 : 1 + static_cast<Index>(left / count * (kSteps - 1));
      stops = stop_was_requested() ? 1 : 0;
      saves = since_saving_.seconds() >= options_.checkpoint_seconds ? 1 : 0;
      meeting.lap();
    };
    agree(comm_, work_.name, "computing", work, votes);
    tally_.times.exchange += meeting.lap();
    return {steps_left == 0, stops != 0, saves != 0, static_cast<double>(steps_left) / kSteps};
  }

  /// Moves every rank's tally into the record and the outcome.
  void collect(const Deal* recorded, Index finished) {
    struct Report {
      Tally tally;
      Index finished;
    };
    const std::vector<Report> reports =
        from_every_rank(comm_, work_.name, Report{std::exchange(tally_, {}), finished});
    std::vector<Ranges::Range> ranges = record_.finished.list();
    for (int rank = 0; const Report& report : reports) {
      record_.findings.merge(report.tally.findings);
      outcome_.times.add(report.tally.times, 1.0 / comm_.size());
      if (recorded == nullptr) continue;
      const Index first = recorded->shares.first(rank++);
      std::ranges::copy(recorded->open.at({first, first + report.finished}),
                        std::back_inserter(ranges));
    }
    if (recorded == nullptr) return;
    record_.finished = Ranges(std::move(ranges));
    outcome_.reached = static_cast<double>(record_.finished.count()) /
                       static_cast<double>(recorded->blocks.count());
  }

  void save() {
    Stopwatch saving;
    agree(comm_, work_.name, "checking the inputs", work_.check_inputs);
    files_.save(comm_.rank() == 0 ? format_record(record_) : "");
    outcome_.times.io += saving.lap();
    since_saving_.lap();
  }

  const Job& job_;
  const Communicator& comm_;
  const Streaming& options_;
  const Work& work_;
  Stopwatch clock_;
  Stopwatch since_saving_;
  OutputFiles files_;
  Record record_;
  /// This rank's, since the last collect().
  Tally tally_;
  Outcome outcome_;
};

}  // namespace

Outcome stream(const Job& job, const Streaming& options, const Work& work) {
  return Stream(job, options, work).run();
}

}  // namespace shoal::cli
