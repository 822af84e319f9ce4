#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "client/kafka/connection_options.h"

namespace zipper::cluster {

// The cluster's configuration. docs/cluster.md lists the flag for each field. `brokers` is empty
// for a single node.
struct Options : kafka::ConnectionOptions {
  // The topic's segment.ms. Kafka deletes only whole segments, so purged data must not share a
  // segment with the image that follows it.
  absl::Duration segment_duration() const { return purge_delay / 2; }

  std::string topic = "zipper";
  uint32_t partition_count = 6;  // Used only when creating the topic.
  bool allow_one_replica = false;
  std::string advertised_address;

  absl::Duration session_timeout = absl::Seconds(6);
  absl::Duration max_lag = absl::Seconds(60);
  absl::Duration purge_delay = absl::Hours(1);
  // An idle leader writes a marker this often. By default Kafka expires a transactional id after a
  // week without a write, which would fail the next load.
  absl::Duration max_idle_time = absl::Hours(24);
  uint64_t trim_bytes = uint64_t{256} << 20;
};

}  // namespace zipper::cluster
