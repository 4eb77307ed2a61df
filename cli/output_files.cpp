#include "cli/output_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>

#include "cli/output_paths.hpp"
#include "cli/record.hpp"
#include "cli/report.hpp"
#include "distributed/agreement.hpp"
#include "src/fail.hpp"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;
using Role = OutputSpec::Role;

constexpr std::string_view kOp = "output";

bool is_there(const std::string& path) {
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent));
}

void remove_file(const std::string& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) npy::fail_with_errno("remove", path, errno);
}

void rename_file(const std::string& from, const std::string& to, const std::string& name) {
  if (std::rename(from.c_str(), to.c_str()) != 0) npy::fail_with_errno("write", name, errno);
}

npy::File locked(npy::File file, const std::string& output) {
  if (!file.try_lock()) fail(kOp, "cannot write {}: another run of shoal is writing it", output);
  return file;
}

}  // namespace

OutputFiles::OutputFiles(const Communicator& comm, std::span<const OutputSpec> specs,
                         std::span<const std::string> inputs)
    : comm_(comm) {
  agree(comm, kOp, "naming", [&] {
    for (const OutputSpec& spec : specs) add(spec, inputs);
    record_path_ = beside(outputs_.front().target, "resume");
    record_name_ = fs::proximate(record_path_);
  });
}

void OutputFiles::add(const OutputSpec& spec, std::span<const std::string> inputs) {
  const fs::path target = resolve_output(spec.path);
  const bool is_scratch = spec.role == Role::scratch;
  const std::string partial =
      beside(target, is_scratch ? fmt::format("scratch{}", outputs_.size()) : "partial");
  for (const Output& earlier : outputs_) {
    if (earlier.partial != partial) continue;
    fail(kOp, "{} and {} are one file, but each output needs its own", earlier.spec.path,
         spec.path);
  }
  const bool replaces_input = !is_scratch && std::ranges::any_of(inputs, [&](const auto& input) {
    std::error_code absent;
    return fs::equivalent(input, target, absent);
  });
  if (replaces_input && spec.role == Role::status) {
    fail(kOp, "{} is an input, which the statuses would overwrite", spec.path);
  }
  Output& output = outputs_.emplace_back(Output{spec, target, partial, replaces_input});
  if (comm_.rank() == 0 && is_there(partial)) {
    output.lock.emplace(locked({partial, partial, O_RDWR | O_NOFOLLOW}, spec.path));
  }
}

void OutputFiles::check_repeatable() const {
  if (std::ranges::none_of(outputs_, &Output::replaces_input)) return;
  fail(kOp,
       "there is no {} to resume from, and the output replaces an input, which may already hold "
       "the result; without --resume the run starts again",
       record_name_);
}

std::optional<std::string> OutputFiles::read_record() const {
  std::int64_t exists = 0;
  std::string text;
  const auto read = [&] {
    if (comm_.rank() != 0 || !is_there(record_path_)) return;
    exists = 1;
    const npy::File file(record_path_, record_name_, O_RDONLY);
    // One byte more tells parse_record() that it is too long.
    text.resize(std::min(static_cast<std::size_t>(file.size()), kMaxRecordBytes + 1));
    file.read(0, std::as_writable_bytes(std::span(text)));
  };
  agree(comm_, kOp, "reading the record", read, {&exists, 1});
  if (exists == 0) return std::nullopt;
  return comm_.state().mpi.broadcast(kOp, text, 0);
}

void OutputFiles::remove_record() const {
  remove_file(record_path_);
  remove_file(record_path_ + ".new");
}

std::string OutputFiles::start_afresh(bool resumes, bool is_quiet) {
  if (resumes) check_repeatable();
  std::int64_t number = 0;
  const auto draw = [&] {
    std::random_device source;
    number = std::uniform_int_distribution<std::int64_t>()(source);
  };
  agree(comm_, kOp, "drawing a token", draw, {&number, 1});
  token_ = fmt::format("{:016x}", number);

  agree(comm_, kOp, "creating", [&] {
    if (comm_.rank() != 0) return;
    if (is_there(record_path_) && !is_quiet)
      print_note("starting again, and discarding an unfinished run that --resume could carry on");
    remove_record();
    for (Output& output : outputs_) {
      // Ranks that a killed run has left behind keep the old file, and cannot reach the new one.
      if (output.lock) remove_file(output.partial);
      output.lock.reset();
      const OutputSpec& spec = output.spec;
      check_space(spec.path, output.target, spec.array.file_bytes());
      // A replacement is private until it has the old file's permissions.
      const unsigned mode = fs::exists(output.target) ? S_IRUSR | S_IWUSR : DEFFILEMODE;
      const npy::File& file = output.lock.emplace(
          locked({output.partial, spec.path, O_RDWR | O_CREAT | O_EXCL, mode}, spec.path));
      output.remover = std::make_unique<TemporaryPath>(output.partial);
      const std::string mark = mark_of(output);
      file.write(0, std::as_bytes(std::span(mark)));
      file.extend(spec.array.file_bytes());
      // Closing is what makes a network file system show this to other nodes.
      open(output).close();
    }
  });

  agree(comm_, kOp, "opening", [&] {
    for (Output& output : outputs_) {
      try {
        output.file.emplace(open(output));
      } catch (const InvalidArgument& error) {
        throw InvalidArgument(fmt::format("{}; all ranks must share its directory", error.what()));
      }
    }
    // Any rank may be the one that is left to clear up.
    remove_on_failure(true);
  });
  return token_;
}

void OutputFiles::reopen(const std::string& token) {
  token_ = token;
  agree(comm_, kOp, "reopening", [&] {
    for (Output& output : outputs_) {
      try {
        output.file.emplace(open(output));
      } catch (const InvalidArgument& error) {
        throw InvalidArgument(
            fmt::format("{}; without --resume the run starts again", error.what()));
      }
    }
  });
}

std::string OutputFiles::mark_of(const Output& output) const {
  return fmt::format("unfinished shoal output {} of {}", &output - outputs_.data(), token_);
}

npy::File OutputFiles::open(const Output& output) const {
  const std::string name = fs::proximate(output.partial);
  if (!is_there(output.partial)) fail(kOp, "{} is missing", name);
  npy::File file(output.partial, output.spec.path, O_RDWR | O_NOFOLLOW);
  const std::string mark = mark_of(output);
  std::string start(mark.size(), '\0');
  if (file.size() == output.spec.array.file_bytes()) {
    file.read(0, std::as_writable_bytes(std::span(start)));
  }
  if (start != mark) fail(kOp, "{} has been cut short, or is from another run or output", name);
  return file;
}

void OutputFiles::write(std::size_t output, const Box& box, const void* elements) const {
  outputs_[output].spec.array.write(outputs_[output].file.value(), box, elements);
}

void OutputFiles::save(const std::string& record) {
  agree(comm_, kOp, "flushing", [&] {
    for (const Output& output : outputs_) output.file.value().sync();
  });
  // From when the record may exist, no rank may remove what it describes.
  if (comm_.rank() != 0) remove_on_failure(false);
  agree(comm_, kOp, "recording", [&] {
    if (comm_.rank() != 0) return;
    const std::string path = record_path_ + ".new";
    remove_file(path);
    TemporaryPath remover(path);
    npy::File file(path, record_name_, O_WRONLY | O_CREAT | O_EXCL, DEFFILEMODE);
    file.write(0, std::as_bytes(std::span(record)));
    file.sync();
    file.close();
    rename_file(path, record_path_, record_name_);
    remove_on_failure(false);
  });
}

npy::Reader OutputFiles::read_back(std::size_t output) const {
  const Output& scratch = outputs_[output];
  std::optional<npy::Reader> reader;
  // A network file system shows a node what others wrote before they closed and it opened.
  agree(comm_, kOp, "publishing", [&] { open(scratch).close(); });
  agree(comm_, kOp, "reading back",
        [&] { reader.emplace(open(scratch), scratch.spec.array.header()); });
  return std::move(reader.value());
}

void OutputFiles::commit() {
  agree(comm_, kOp, "closing", [&] {
    for (Output& output : outputs_) {
      // A result can be computed again after a power cut, unless its input has gone.
      if (output.replaces_input) output.file.value().sync();
      output.file.value().close();
    }
  });
  // The names are about to be free for other runs.
  if (comm_.rank() != 0) remove_on_failure(false);
  agree(comm_, kOp, "renaming", [&] {
    if (comm_.rank() != 0) return;
    // Opened by name once more, since a file system without locks lets another run replace them.
    remove_on_failure(false);
    for (Output& output : outputs_) output.file.emplace(open(output));
    remove_record();
    remove_on_failure(true);
    for (Output& output : outputs_) {
      output.spec.array.write_header(*output.file);
      if (output.replaces_input) output.file->sync();
      output.file->close();
    }
    // An input gives way last, so that it is still there if another rename fails.
    std::vector<Output*> order;
    for (Output& output : outputs_)
      order.insert(output.replaces_input ? order.end() : order.begin(), &output);
    for (Output* const output : order) {
      if (output->spec.role == Role::scratch) {
        remove_file(output->partial);
      } else {
        inherit_access(output->partial, output->target);
        rename_file(output->partial, output->target, output->spec.path);
      }
      output->remover->keep();
    }
  });
}

void OutputFiles::remove_on_failure(bool removes) {
  for (Output& output : outputs_) {
    if (output.remover) output.remover->keep();
    output.remover = removes ? std::make_unique<TemporaryPath>(output.partial) : nullptr;
  }
}

}  // namespace shoal::cli
