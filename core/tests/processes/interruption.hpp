// Stands before the C library's calls that change files, to stop a process at any one of them.
#pragma once

namespace tg::test {

enum class Interruption : bool {
  /// SIGKILL, halfway through the call if it is a write.
  Kill,
  /// That call and all later ones fail with ENOSPC, but for those that remove a file.
  FullDisk,
};

/// `calls` go through first.
void interrupt_after(int calls, Interruption how);
/// Lets all calls through again. Returns whether one was interrupted.
bool stop_interrupting();

}  // namespace tg::test
