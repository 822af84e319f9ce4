#include "proto/channel.h"

#include <cerrno>
#include <latch>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "tests/support/temp_dir.h"

#include <gmock/gmock.h>
#include <grpcpp/security/credentials.h>
#include <gtest/gtest.h>

namespace zipper::test {
namespace {

// gRPC locks an absl::Mutex between connect() and reading its errno.
TEST(ChannelTest, ContendedMutexPreservesErrno) {
  const TempDir directory;
  const auto channel = proto::OpenChannel("unix:" + directory.path() + "/socket",
                                          grpc::InsecureChannelCredentials());
  absl::Mutex mutex;
  std::latch started(2);
  const auto lock_and_check_errno = [&] {
    started.count_down();
    errno = EINPROGRESS;
    const absl::MutexLock lock(&mutex);
    const int error = errno;
    EXPECT_THAT(error, testing::AnyOf(EINPROGRESS, EWOULDBLOCK));
  };
  mutex.Lock();
  const std::jthread first(lock_and_check_errno);
  const std::jthread second(lock_and_check_errno);
  started.wait();
  absl::SleepFor(absl::Milliseconds(50));
  mutex.Unlock();
}

}  // namespace
}  // namespace zipper::test
