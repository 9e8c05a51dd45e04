// application PROGRAM INPUT.npy OUTPUT.npy
#include <cstdio>
#include <tg/error.hpp>
#include <tg/npy.hpp>
#include <tg/program.hpp>

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  const tg::Program program(argv[1]);
  tg::save_npy(program({tg::load_npy(argv[2])}).at(0), argv[3]);
} catch (const tg::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
