#include <algorithm>
#include <array>
#include <charconv>

#include "hub/download.hpp"
#include "hub/fail.hpp"
#include "hub/http.hpp"
#include "hub/progress.hpp"
#include "tg/detail/whole_file.hpp"
#include "tg/models/hub.hpp"

namespace tg::models {
namespace {

namespace fs = std::filesystem;

/// Whether it names something below a folder, and needs no escaping.
bool is_plain_path(std::string_view path) {
  const std::string parts = fmt::format("/{}/", path);
  return path.size() <= 255 && escaped(path, "/") == path &&
         std::ranges::none_of(std::array{"//", "/./", "/../"}, [&](const char* bad) {
           return parts.find(bad) != std::string::npos;
         });
}

bool is_plain_name(std::string_view name) {
  return is_plain_path(name) && name.find('/') == std::string_view::npos;
}

bool is_commit(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// A note only spares a later request, so a cache that cannot be written to does without.
void write_note(const fs::path& path, std::string_view text) {
  try {
    fs::create_directories(path.parent_path());
    detail::write_whole_file(path.string(), {std::as_bytes(std::span(text))});
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

/// The cache has blobs/ETAG, snapshots/COMMIT/FILE as links to those, and refs/REVISION.
class Repository::Remote {
 public:
  Remote(std::string name, const LoadOptions& options)
      : name_(std::move(name)), revision_(options.revision), progress_(options.progress) {
    if (!is_plain_path(revision_)) fail("'{:.80}' is no branch, tag or commit", revision_);
    std::string flat = name_;
    if (const auto slash = flat.find('/'); slash != std::string::npos) flat.replace(slash, 1, "--");
    folder_ = environment_.cache / ("models--" + flat);
    if (is_commit(revision_)) commit_ = revision_;
    if (environment_.is_offline) go_offline("HF_HUB_OFFLINE is set");
  }

  std::optional<std::string> find(const std::string& file) {
    if (!commit_.empty() && fs::exists(snapshot(file))) return snapshot(file).string();
    if (!why_offline_.empty() || (!commit_.empty() && fs::exists(absence(file))))
      return std::nullopt;
    const HttpAnswer answer = http_head(url_of(file), environment_);
    const bool is_there = answer.status == 200 || answer.status / 100 == 3;
    if (!is_there && (answer.status != 404 ||
                      answer.header("x-error-code", "EntryNotFound") != "EntryNotFound")) {
      // A file that is merely out of reach must not pass for one that the model lacks.
      if (has_answered_) fail("cannot get {} of '{}': {}", file, name_, answer.failure);
      const bool is_refused = answer.status / 100 == 4;
      go_offline(fmt::format("{} gave {}{}", environment_.endpoint, answer.failure,
                             is_refused ? "; check the name, or set HF_TOKEN" : ""));
      return find(file);
    }
    has_answered_ = true;
    const std::string commit = answer.header("x-repo-commit");
    if (commit_.empty() && is_commit(commit)) pin(commit);
    if (is_there) return fetch(file, answer);
    if (commit == commit_ && !commit.empty()) write_note(absence(file), "");
    return std::nullopt;
  }

  /// Empty unless only the cache is used.
  const std::string& why_offline() const { return why_offline_; }

 private:
  fs::path snapshot(const std::string& file) const {
    return folder_ / "snapshots" / commit_ / file;
  }
  fs::path absence(const std::string& file) const { return folder_ / ".no_exist" / commit_ / file; }
  std::string url_of(const std::string& file) const {
    return fmt::format("{}/{}/resolve/{}/{}", environment_.endpoint, name_,
                       commit_.empty() ? escaped(revision_) : commit_, file);
  }

  void go_offline(std::string why) {
    if (commit_.empty()) commit_ = first_word_of(folder_ / "refs" / revision_);
    if (!is_commit(commit_))
      fail("'{}' is no folder, and is not in {}: {}", name_, environment_.cache.string(), why);
    why_offline_ = std::move(why);
  }

  void pin(const std::string& commit) {
    commit_ = commit;
    const fs::path reference = folder_ / "refs" / revision_;
    if (first_word_of(reference) != commit) write_note(reference, commit);
  }

  std::string fetch(const std::string& file, const HttpAnswer& answer) {
    std::string etag = answer.header("x-linked-etag", answer.header("etag"));
    if (etag.starts_with("W/")) etag.erase(0, 2);
    std::erase(etag, '"');
    if (commit_.empty() || !is_plain_name(etag))
      fail("{} does not answer as the hub does: its commit or ETag is missing or odd",
           url_of(file));
    const fs::path link = snapshot(file);
    if (fs::exists(link)) return link.string();
    const std::string length =
        answer.header("x-linked-size", answer.status == 200 ? answer.header("content-length") : "");
    std::int64_t size = -1;
    std::from_chars(length.data(), length.data() + length.size(), size);
    const fs::path blob = folder_ / "blobs" / etag;
    if (!fs::exists(blob)) {
      download_blob(url_of(file), blob, size, environment_, [&](std::int64_t done) {
        if (progress_) return progress_(file, done, size);
        if (environment_.shows_progress) show_progress(file, done, size);
      });
    }
    fs::create_directories(link.parent_path());
    // Another process may have been quicker, and some file systems have no links of this kind.
    std::error_code ignored;
    if (!fs::exists(link) && fs::is_symlink(link)) fs::remove(link, ignored);
    fs::create_symlink(blob.lexically_relative(link.parent_path()), link, ignored);
    if (!fs::exists(link)) fs::create_hard_link(blob, link);
    return link.string();
  }

  HubEnvironment environment_;
  std::string name_;
  std::string revision_;
  decltype(LoadOptions::progress) progress_;
  fs::path folder_;
  /// Empty until it is known.
  std::string commit_;
  bool has_answered_ = false;
  std::string why_offline_;
};

Repository::Repository(const std::string& name, const LoadOptions& options) : name_(name) {
  std::error_code ignored;
  if (fs::is_directory(name, ignored)) return;
  if (!is_plain_path(name) || std::ranges::count(name, '/') > 1 || fs::exists(name, ignored))
    fail("'{:.200}' is neither a folder nor a name on the hub, such as distilbert/distilgpt2",
         name);
  remote_ = std::make_shared<Remote>(name, options);
}

std::optional<std::string> Repository::find(const std::string& file) const try {
  if (!is_plain_path(file)) fail("'{:.200}' is no name of a file within a model", file);
  if (remote_) return remote_->find(file);
  const fs::path path = fs::path(name_) / file;
  return fs::exists(path) ? std::optional(path.string()) : std::nullopt;
} catch (const fs::filesystem_error& error) {
  fail("cannot get {} of '{}': {}", file, name_, error.what());
}

std::string Repository::get(const std::string& file) const {
  if (std::optional<std::string> path = find(file)) return *path;
  if (!remote_ || remote_->why_offline().empty()) fail("'{}' has no {}", name_, file);
  fail("{} of '{}' is not in the cache, and {}", file, name_, remote_->why_offline());
}

}  // namespace tg::models
