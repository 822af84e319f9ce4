#pragma once

#include "proto/message_conversion.h"
#include "storage/table_view.h"

namespace zipper::server {

// Sets the `past_commit` of `response`, if `view` is at a system time.
template <typename Response>
void SetPastCommit(const storage::TableView& view, Response& response) {
  if (const std::optional<PastCommit> commit = view.past_commit()) {
    proto::ToProto(*commit, *response.mutable_past_commit());
  }
}

}  // namespace zipper::server
