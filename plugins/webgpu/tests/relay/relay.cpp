// Opens the devices that it is given in that order, and passes a tensor round them twice.
#include <iostream>
#include <tg/tg.hpp>

int main(int count, char** devices) try {
  std::vector<float> expected{1, -2, 3, -4, 5};
  tg::Tensor x = tg::tensor(expected, tg::Device(devices[1]));
  for (int round = 0; round < 2; ++round) {
    for (int i = 1; i < count; ++i) {
      x = (x.to(devices[i]) * 2 + i).realize();
      for (float& value : expected) value = value * 2 + static_cast<float>(i);
    }
  }
  if (x.to_vector<float>() == expected) return 0;
  std::cerr << "the tensor came back as " << x << "\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
