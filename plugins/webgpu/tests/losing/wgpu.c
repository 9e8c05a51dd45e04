/* Stands in front of wgpu-native, whose other functions are found through it. */
#include <dlfcn.h>
#include <stdlib.h>
#include <wgpu.h>

static WGPUDeviceLostCallbackInfo on_loss;
static enum { WELL, DOOMED, LOST } state;

static void* real(const char* name) { return dlsym(dlopen(TG_WGPU_LIBRARY, RTLD_NOW), name); }

/* The next submission never completes. */
void lose_next_submission(void) { state = DOOMED; }

WGPUFuture wgpuAdapterRequestDevice(WGPUAdapter adapter, const WGPUDeviceDescriptor* descriptor,
                                    WGPURequestDeviceCallbackInfo answer) {
  on_loss = descriptor->deviceLostCallbackInfo;
  return ((WGPUProcAdapterRequestDevice)real(__func__))(adapter, descriptor, answer);
}

WGPUFuture wgpuQueueOnSubmittedWorkDone(WGPUQueue queue, WGPUQueueWorkDoneCallbackInfo answer) {
  if (state != WELL) return (WGPUFuture){0};
  return ((WGPUProcQueueOnSubmittedWorkDone)real(__func__))(queue, answer);
}

WGPUBool wgpuDevicePoll(WGPUDevice device, WGPUBool wait, const uint64_t* index) {
  if (state == LOST) abort(); /* as wgpu-native does */
  if (state == WELL)
    return ((WGPUBool (*)(WGPUDevice, WGPUBool, const uint64_t*))real(__func__))(device, wait,
                                                                                 index);
  state = LOST;
  on_loss.callback(&device, WGPUDeviceLostReason_Unknown,
                   (WGPUStringView){"unplugged", WGPU_STRLEN}, on_loss.userdata1,
                   on_loss.userdata2);
  return 0;
}
