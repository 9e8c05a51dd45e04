// The queue: batches, tickets, waits and graphs.
#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

#include "bytes.hpp"
#include "optional_slot.hpp"

namespace tg::conformance {
namespace {

/// Large enough that a transfer outlasts the call that starts it.
constexpr std::uint64_t block_bytes = 1 << 20;

tg_binding block_of(const Rig::Buffer& buffer) { return binding_of(buffer.get(), 0, block_bytes); }

/// Each command reads what the one before wrote, or overwrites what it read.
void check_transfers(const Rig& rig, bool one_batch) {
  const std::array inputs{noise_bytes(block_bytes, 1), noise_bytes(block_bytes, 2)};
  const std::string blank(block_bytes, '\0');
  std::array outputs{blank, blank, blank};
  const Rig::Buffer a = rig.buffer_with(blank);
  const Rig::Buffer b = rig.buffer_with(blank);
  const std::vector commands{Command::upload(block_of(a), inputs[0].data()),
                             Command::copy(block_of(a), block_of(b)),
                             Command::upload(block_of(a), inputs[1].data()),
                             Command::download(block_of(b), outputs[0].data()),
                             Command::copy(block_of(a), block_of(b)),
                             Command::download(block_of(b), outputs[1].data()),
                             Command::upload(block_of(b), inputs[0].data()),
                             Command::download(block_of(b), outputs[2].data())};
  tg_ticket last = one_batch ? rig.submit(commands) : 0;
  if (!one_batch) {
    for (const Command& command : commands) last = rig.submit({command});
  }
  rig.wait(last);
  for (int i = 0; i < 3; ++i) {
    expect_bytes(
        outputs[i], inputs[i % 2],
        fmt::format("download {} of: upload a, copy a to b, upload a, download b, copy a to b, "
                    "download b, upload b, download b, and a wait for the last ticket",
                    i + 1));
  }
}

void check_tickets(const Suite& suite) {
  const Rig& rig = suite.rig();
  const std::string bytes = noise_bytes(block_bytes, 3);
  const Rig::Buffer buffer = rig.buffer_with(bytes);
  std::vector<std::string> outputs(4, std::string(block_bytes, '\0'));
  std::vector<tg_ticket> tickets{0};
  for (std::string& output : outputs) {
    tickets.push_back(rig.submit({Command::download(block_of(buffer), output.data())}));
  }
  rig.wait(tickets[2]);
  const std::vector<std::string> early(outputs.begin(), outputs.begin() + 2);
  rig.wait(tickets.back());
  expect(std::ranges::adjacent_find(tickets, std::greater_equal()) == tickets.end(),
         "the tickets {}, {}, {} and {} do not rise", tickets[1], tickets[2], tickets[3],
         tickets[4]);
  for (const std::string& output : early)
    expect_bytes(output, bytes, "after a wait for the second of four tickets");
  for (const tg_ticket ticket : std::span(tickets).subspan(1)) {
    call("a poll of a complete ticket", rig.plugin->launcher.wait, rig.device, ticket, 0);
  }
}

/// Work must get done though nobody blocks on it, and must be done when `wait` says so.
void check_polling(const Rig& rig, std::uint64_t timeout_ns) {
  const std::string bytes = noise_bytes(block_bytes, 4);
  const Rig::Buffer buffer = rig.buffer_with(bytes);
  std::string output(block_bytes, '\0');
  const tg_ticket ticket = rig.submit({Command::download(block_of(buffer), output.data())});
  leave_note(
      fmt::format("waiting for a download, again and again, with a timeout of {} ns", timeout_ns));
  for (tg_status status = TG_TIMEOUT; status != TG_OK; std::this_thread::yield()) {
    loader::Sink error;
    status = rig.plugin->launcher.wait(rig.device, ticket, timeout_ns, error.get());
    expect(status == TG_OK || status == TG_TIMEOUT, "wait failed: {}", error.cause(status));
  }
  const std::string seen = output;
  rig.wait(ticket);
  expect_bytes(seen, bytes, "a download whose ticket is said to be complete");
}

void check_threads(const Rig& rig) {
  const std::string bytes = noise_bytes(block_bytes, 5);
  const Rig::Buffer buffer = rig.buffer_with(bytes);
  std::vector<std::string> outputs(8, std::string(block_bytes, '\0'));
  std::vector<std::future<void>> waits;
  for (std::string& output : outputs) {
    const auto submit = [&] {
      return rig.submit({Command::download(block_of(buffer), output.data())});
    };
    const tg_ticket ticket = std::async(std::launch::async, submit).get();
    waits.push_back(std::async(std::launch::async, [&, ticket] {
      rig.wait(ticket);
      expect_bytes(output, bytes, "a download that another thread has waited for");
    }));
  }
  for (std::future<void>& wait : waits) wait.get();
}

/// out[group] = in[group] * 3 + scalar, which does not commute with itself.
class Stepper {
 public:
  static constexpr std::uint64_t bytes = 16;

  explicit Stepper(const Suite& suite) : rig_(suite.rig()) {
    ir::Builder b;
    const ir::Value at = b.group_id(suite.index_type(), 0);
    const ir::Expr x{&b, b.load(b.buffer(DType::UInt32, 0), at)};
    b.store(b.buffer(DType::UInt32, 1), at, (x * 3 + x.with(b.scalar(DType::UInt32, 0))).value);
    const ir::Kernel kernel = b.finish("step");
    text_ = ir::to_text(kernel);
    leave_note(text_);
    program_ = rig_.build(kernel);
  }

  Rig::Buffer buffer(const Values& values) const {
    return rig_.buffer_with(Column::of(DType::UInt32, values).bytes());
  }
  static tg_binding all_of(const Rig::Buffer& buffer, std::uint32_t access = TG_READ) {
    return binding_of(buffer.get(), 0, bytes, access);
  }
  Command step(const Rig::Buffer& in, const Rig::Buffer& out, std::uint64_t scalar,
               std::uint32_t groups = 4) const {
    return {program_.get(), {all_of(in), all_of(out, TG_WRITE)}, {scalar}, {groups, 1, 1}};
  }
  void expect_values(const Rig::Buffer& buffer, const Values& values, std::string_view when) const {
    expect_bytes(rig_.read(buffer, bytes), Column::of(DType::UInt32, values).bytes(),
                 fmt::format("{}, of\n{}", when, text_));
  }

 private:
  const Rig& rig_;
  std::string text_;
  Rig::Program program_;
};

/// The lists of bindings and scalars are gone, and their memory is reused, before the work is done.
void check_dispatches(const Suite& suite, int batches, int batch_size) {
  const Stepper stepper(suite);
  Values values{1, 2, 3, 4};
  const std::array buffers{stepper.buffer(values), stepper.buffer(values), stepper.buffer(values)};
  tg_ticket last = 0;
  for (int count = 0; count < batches * batch_size;) {
    std::vector<Command> batch;
    for (int i = 0; i < batch_size; ++i, ++count) {
      const Rig::Buffer& in = buffers[count % 3];
      const Rig::Buffer& out = buffers[(count + 1) % 3];
      const bool copies = count % 5 == 4;
      batch.push_back(copies ? Command::copy(Stepper::all_of(in), Stepper::all_of(out))
                             : stepper.step(in, out, count));
      for (double& value : values) {
        if (!copies) value = static_cast<std::uint32_t>(value) * 3U + count;
      }
    }
    last = suite.rig().submit(batch);
  }
  suite.rig().wait(last);
  stepper.expect_values(
      buffers[batches * batch_size % 3], values,
      fmt::format("after {} batches of {} chained dispatches and copies", batches, batch_size));
}

/// A newer core's commands are longer.
void check_long_commands(const Suite& suite) {
  struct Longer {
    tg_command command;
    std::array<std::uint64_t, 3> more;
  };
  const Rig& rig = suite.rig();
  const Stepper stepper(suite);
  const std::array buffers{stepper.buffer({1, 2, 3, 4}), stepper.buffer({0, 0, 0, 0})};
  const std::array commands{stepper.step(buffers[0], buffers[1], 1),
                            stepper.step(buffers[1], buffers[0], 2)};
  std::array<Longer, 2> longer{{{commands[0].view()}, {commands[1].view()}}};
  for (Longer& each : longer) each.command.size = sizeof(Longer);
  tg_ticket ticket = 0;
  call("submit", rig.plugin->launcher.submit, rig.device, &longer[0].command, 2, 0, &ticket);
  rig.wait(ticket);
  stepper.expect_values(buffers[0], {14, 23, 32, 41},
                        "after commands that lie commands[0].size bytes apart");
}

void check_elapsed(const Suite& suite) {
  const Rig& rig = suite.rig();
  if (rig.plugin->launcher.elapsed == nullptr) throw Skip{"the plugin has no elapsed slot"};
  const Stepper stepper(suite);
  const std::array buffers{stepper.buffer({1, 2, 3, 4}), stepper.buffer({0, 0, 0, 0})};
  const auto start = std::chrono::steady_clock::now();
  const tg_ticket ticket =
      rig.submit(std::vector(100, stepper.step(buffers[0], buffers[1], 0)), TG_SUBMIT_TIMED);
  rig.wait(ticket);
  const std::uint64_t on_host =
      std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  std::uint64_t on_device = 0;
  call_optional("elapsed", rig.plugin->launcher.elapsed, rig.device, ticket, &on_device);
  // A device's clock may tick coarsely.
  expect(on_device > 0 && on_device < 2 * on_host + 1'000'000,
         "elapsed gives {} ns for work that took {} ns with its wait", on_device, on_host);
}

void check_graph(const Suite& suite) {
  const Rig& rig = suite.rig();
  const tg_launcher_api& launcher = rig.plugin->launcher;
  if (launcher.graph_create == nullptr) throw Skip{"the plugin has no graph slots"};
  const Stepper stepper(suite);
  const std::array inputs{stepper.buffer({1, 2, 3, 4}), stepper.buffer({5, 6, 7, 8})};
  const std::array scratch{stepper.buffer({0, 0, 0, 0}), stepper.buffer({0, 0, 0, 0})};
  const std::array outputs{stepper.buffer({9, 9, 9, 9}), stepper.buffer({9, 9, 9, 9})};
  const auto commands = [&](int side, std::uint64_t scalar, std::uint32_t groups) {
    return std::vector{stepper.step(inputs[side], scratch[0], scalar),
                       Command::copy(Stepper::all_of(scratch[0]), Stepper::all_of(scratch[1])),
                       stepper.step(scratch[1], outputs[side], 0, groups)};
  };
  tg_graph* handle = nullptr;
  loader::Sink error;
  const tg_status status = launcher.graph_create(rig.device, views_of(commands(0, 1, 4)).data(), 3,
                                                 &handle, error.get());
  if (status == TG_DECLINED) throw Skip{"graph_create: " + error.cause(status)};
  expect(status == TG_OK, "graph_create failed: {}", error.cause(status));
  const std::shared_ptr<tg_graph> graph(
      handle, [&](tg_graph* dead) { launcher.graph_destroy(rig.device, dead); });
  stepper.expect_values(outputs[0], {9, 9, 9, 9}, "after graph_create, which must run nothing");
  const auto launch = [&](const std::vector<Command>& fresh) {
    tg_ticket ticket = 0;
    const tg_status launched =
        launcher.graph_launch(rig.device, handle, views_of(fresh).data(), 3, &ticket, error.get());
    expect(launched == TG_OK || launched == TG_DECLINED, "graph_launch failed: {}",
           error.cause(launched));
    return launched == TG_OK ? ticket : rig.submit(fresh);
  };
  const tg_ticket first = launch(commands(0, 1, 4));
  const tg_ticket second = launch(commands(1, 2, 3));
  rig.wait(second);
  expect(second > first, "the tickets {} and {} do not rise", first, second);
  stepper.expect_values(outputs[0], {12, 21, 30, 39}, "after a launch as recorded");
  stepper.expect_values(outputs[1], {51, 60, 69, 9},
                        "after a launch with fresh bindings, scalars and grids");
}

}  // namespace

void add_ordering_cases(Suite& suite) {
  suite.add("ordering/tickets", [&] { check_tickets(suite); });
  suite.add("ordering/within-a-batch", [&] { check_transfers(suite.rig(), true); });
  suite.add("ordering/between-batches", [&] { check_transfers(suite.rig(), false); });
  suite.add("ordering/poll", [&] { check_polling(suite.rig(), 0); });
  suite.add("ordering/timeout", [&] { check_polling(suite.rig(), 1000); });
  suite.add("ordering/threads", [&] { check_threads(suite.rig()); });
  suite.add("ordering/one-dispatch", [&] { check_dispatches(suite, 1, 1); });
  suite.add("ordering/dispatches", [&] {
    check_dispatches(suite, 40, 3);
    check_dispatches(suite, 1, 1001);
  });
  suite.add("ordering/longer-commands", [&] { check_long_commands(suite); });
  suite.add("ordering/elapsed", [&] { check_elapsed(suite); });
  suite.add("ordering/graph", [&] { check_graph(suite); });
}

}  // namespace tg::conformance
