// A libvulkan.so.1 that passes calls on to the installed one, and changes answers on request.
#pragma once

namespace tg::test {

struct VulkanFaults {
  /// A lost device may say so, or may call all of its work complete.
  bool reports_loss = false;
  bool hides_loss = false;
  bool loses_submissions = false;
  /// The device lists cooperative matrices, though it could run none.
  bool lists_matrices = false;

  bool matrices_were_enabled = false;
  int recordings = 0;
};

[[gnu::visibility("default")]] VulkanFaults& vulkan_faults();

}  // namespace tg::test
