// Calls the service by method name with JSON messages, bypassing the client library and its
// validation. Uses gRPC's default limits.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace zipper::test {

using Headers = std::map<std::string, std::string>;

struct RawReply {
  absl::Status status;  // The message is unparsed, with its "[REASON] " prefix.
  Headers trailers;
  std::string json;  // The last response message.
};

// One unary or streaming call, on its own connection. Destroying it before it ends cancels it.
class RawCall {
 public:
  RawCall(const std::string& address, const std::string& method, const Headers& headers = {});
  ~RawCall();

  bool Send(const std::string& json);
  bool SendBytes(const std::string& bytes);
  std::optional<std::string> Receive();
  // Reads until the server ends the call, without half-closing.
  RawReply Wait();
  // Half-closes, then calls Wait.
  RawReply Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

RawReply CallJson(const std::string& address, const std::string& method, const std::string& json,
                  const Headers& headers = {});

// Returns the names of the service's methods, from its descriptor.
std::vector<std::string> GetMethodNames();

// Returns the value in `json` at a `path` such as "versions.0.row", or "" if there is none. Object
// members are sorted by name, and a string is returned without quotes.
std::string GetJsonValue(const std::string& json, const std::string& path = "");

}  // namespace zipper::test
