// Trains tg-mnist's convnet for one epoch on several ranks, and saves it every ten steps.
#include <cstdio>
#include <tg/mpi.hpp>
#include <tg/tg.hpp>

int main(int argc, char** argv) try {
  namespace nn = tg::nn;
  if (argc != 3) throw tg::Error("usage: mpirun -n 2 tg-mnist-mpi DATA-FOLDER CHECKPOINT");
  const tg::mpi::World world;
  const auto data = tg::data::load_mnist(argv[1]);
  const nn::Sequential net(nn::Conv2d(1, 32, 5), nn::ReLU(), nn::Conv2d(32, 32, 5), nn::ReLU(),
                           nn::BatchNorm2d(32), nn::MaxPool2d(2), nn::Conv2d(32, 64, 3), nn::ReLU(),
                           nn::Conv2d(64, 64, 3), nn::ReLU(), nn::BatchNorm2d(64), nn::MaxPool2d(2),
                           nn::Flatten(), nn::Linear(576, 10));
  const tg::mpi::DataParallel parallel(world, net.ptr());
  tg::optim::Adam optimizer(net->parameters());

  const auto batches = tg::tensor(tg::mpi::shard(world, data.train_images.size(0))).split(128);
  for (std::size_t step = 1; step <= batches.size(); ++step) {
    const tg::Tensor& picks = batches[step - 1];
    const auto logits = net(data.train_images[picks].to(tg::kFloat32));
    const auto loss = nn::functional::cross_entropy(logits, data.train_labels[picks]);
    optimizer.zero_grad();
    loss.backward();
    parallel.average_gradients();
    optimizer.step();
    if (world.rank() != 0 || (step % 10 != 0 && step != batches.size())) continue;
    tg::save_safetensors(net->state_dict(), argv[2]);
    std::printf("step %zu of %zu, loss %.4f\n", step, batches.size(), loss.item<double>());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "tg-mnist-mpi: %s\n", error.what());
  return 1;
}
