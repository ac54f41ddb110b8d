// Runs a launch's blocks, a few at a time, on the stream's thread and on helpers that all streams share.
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <list>
#include <mutex>
#include <numeric>

#include "driver/driver.h"

namespace {

constexpr unsigned RESIDENT_BLOCKS = 4;
using Clock = std::chrono::steady_clock;

// How long blocks may spin with none finishing. It is long because the machine may be busy.
std::chrono::duration<double> patience() {
  static const char *seconds = getenv("EMULATOR_PATIENCE_SECONDS");
  return std::chrono::duration<double>(seconds ? strtod(seconds, nullptr) : 120);
}

struct Grid {
  const Launch &launch;
  unsigned serial;
  std::atomic<unsigned> started{0}, finished{0};
  unsigned helpers = 0; // under the lock

  // Downwards, so that a block which waits for a lower index never finishes; by a stride, in every other launch.
  unsigned index_of(unsigned turn) const {
    unsigned long long stride = serial % 2 && std::gcd(launch.blocks, 7U) == 1 ? 7 : 1;
    return launch.blocks - 1 - turn * stride % launch.blocks;
  }

  void run_blocks() {
    unsigned last_finished = ~0U;
    Clock::time_point since;
    std::function<void()> stalled = [&] {
      if (unsigned now_finished = finished; now_finished != last_finished) {
        last_finished = now_finished;
        since = Clock::now();
      } else if (Clock::now() - since > patience()) {
        die("no progress: threads spin, and no block has finished for %g s", patience().count());
      }
      usleep(1);
    };
    for (unsigned turn; (turn = started++) < launch.blocks; finished++)
      run_block(launch, index_of(turn), serial + turn, stalled);
  }
};

std::mutex lock;
auto &has_grid = *new std::condition_variable;
auto &helper_left = *new std::condition_variable;
// Grids that may still have blocks to start.
auto &open_grids = *new std::list<Grid *>;

void help() {
  std::unique_lock held(lock);
  for (;;) {
    has_grid.wait(held, [] { return !open_grids.empty(); });
    Grid *grid = open_grids.front();
    grid->helpers++;
    held.unlock();
    grid->run_blocks();
    held.lock();
    open_grids.remove(grid);
    if (--grid->helpers == 0) helper_left.notify_all();
  }
}

} // namespace

void run_grid(const Launch &launch) {
  static std::atomic<unsigned> launches;
  Grid grid{launch, launches++};
  if (launch.blocks == 1) return grid.run_blocks();

  static std::once_flag once;
  std::call_once(once, [] {
    for (unsigned i = 1; i < RESIDENT_BLOCKS; i++) start_thread(help);
  });
  std::unique_lock held(lock);
  open_grids.push_back(&grid);
  held.unlock();
  has_grid.notify_all();
  grid.run_blocks();
  held.lock();
  open_grids.remove(&grid);
  helper_left.wait(held, [&] { return grid.helpers == 0; });
}
