#include "tests/support/raw_client.h"

#include <stdexcept>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "zipper/v1/service.pb.h"

#include <google/protobuf/util/json_util.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

namespace zipper::test {
namespace {

namespace pb = google::protobuf;

const pb::ServiceDescriptor& GetServiceDescriptor() {
  // Referencing the descriptor table prevents the linker from discarding it.
  pb::internal::AssignDescriptors(&descriptor_table_zipper_2fv1_2fservice_2eproto);
  return *pb::DescriptorPool::generated_pool()->FindServiceByName("zipper.v1.ZipperService");
}

std::unique_ptr<pb::Message> NewMessage(const pb::Descriptor* type) {
  return std::unique_ptr<pb::Message>(
      pb::MessageFactory::generated_factory()->GetPrototype(type)->New());
}

void FromJson(const std::string& json, pb::Message& message) {
  const auto status = pb::util::JsonStringToMessage(json, &message);
  if (!status.ok()) throw std::runtime_error(status.ToString() + " in " + json.substr(0, 500));
}

std::string ToJson(const pb::Message& message) {
  std::string json;
  if (!pb::util::MessageToJsonString(message, &json).ok())
    throw std::runtime_error("cannot convert " + message.GetTypeName() + " to JSON");
  return json;
}

std::string ToSortedJson(const pb::Value& value) {
  std::vector<std::string> parts;
  if (value.has_list_value()) {
    for (const pb::Value& item : value.list_value().values()) parts.push_back(ToSortedJson(item));
    return "[" + absl::StrJoin(parts, ",") + "]";
  }
  if (!value.has_struct_value()) return ToJson(value);
  for (const auto& [name, item] : value.struct_value().fields()) {
    parts.push_back("\"" + name + "\":" + ToSortedJson(item));
  }
  std::ranges::sort(parts);
  return "{" + absl::StrJoin(parts, ",") + "}";
}

}  // namespace

struct RawCall::State {
  bool WaitForCompletion() {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  }

  const pb::MethodDescriptor* method = nullptr;
  grpc::ClientContext context;
  grpc::CompletionQueue queue;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  bool finished = false;
};

RawCall::RawCall(const std::string& address, const std::string& method, const Headers& headers)
    : state_(std::make_unique<State>()) {
  state_->method = GetServiceDescriptor().FindMethodByName(method);
  if (state_->method == nullptr) throw std::runtime_error("unknown method " + method);
  for (const auto& [name, value] : headers) state_->context.AddMetadata(name, value);
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);  // Limits what a stalled reader buffers.
  grpc::GenericStub stub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  state_->stream =
      stub.PrepareCall(&state_->context, "/zipper.v1.ZipperService/" + method, &state_->queue);
  state_->stream->StartCall(this);
  state_->WaitForCompletion();
}

RawCall::~RawCall() {
  if (!state_->finished) {
    state_->context.TryCancel();
    Wait();
  }
  state_->queue.Shutdown();
  state_->WaitForCompletion();
}

bool RawCall::Send(const std::string& json) {
  const std::unique_ptr<pb::Message> message = NewMessage(state_->method->input_type());
  FromJson(json, *message);
  return SendBytes(message->SerializeAsString());
}

bool RawCall::SendBytes(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  state_->stream->Write(grpc::ByteBuffer(&slice, 1), this);
  return state_->WaitForCompletion();
}

std::optional<std::string> RawCall::Receive() {
  grpc::ByteBuffer buffer;
  state_->stream->Read(&buffer, this);
  grpc::Slice bytes;
  if (!state_->WaitForCompletion() || !buffer.DumpToSingleSlice(&bytes).ok()) return std::nullopt;
  const std::unique_ptr<pb::Message> message = NewMessage(state_->method->output_type());
  if (!message->ParseFromArray(bytes.begin(), static_cast<int>(bytes.size()))) {
    throw std::runtime_error("cannot parse the response as " + message->GetTypeName());
  }
  return ToJson(*message);
}

RawReply RawCall::Wait() {
  RawReply reply;
  while (std::optional<std::string> json = Receive()) reply.json = *std::move(json);
  grpc::Status status;
  state_->stream->Finish(&status, this);
  state_->WaitForCompletion();
  state_->finished = true;
  reply.status = {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
  for (const auto& [name, value] : state_->context.GetServerTrailingMetadata()) {
    reply.trailers[{name.begin(), name.end()}] = {value.begin(), value.end()};
  }
  return reply;
}

RawReply RawCall::Finish() {
  state_->stream->WritesDone(this);
  state_->WaitForCompletion();
  return Wait();
}

RawReply CallJson(const std::string& address, const std::string& method, const std::string& json,
                  const Headers& headers) {
  RawCall call(address, method, headers);
  call.Send(json);
  return call.Finish();
}

std::vector<std::string> GetMethodNames() {
  std::vector<std::string> names(GetServiceDescriptor().method_count());
  for (int i = 0; i < std::ssize(names); ++i) names[i] = GetServiceDescriptor().method(i)->name();
  return names;
}

std::string GetJsonValue(const std::string& json, const std::string& path) {
  if (json.empty()) return "";
  pb::Value root;
  FromJson(json, root);
  const pb::Value* value = &root;
  for (const absl::string_view segment : absl::StrSplit(path, '.', absl::SkipEmpty())) {
    const std::string name(segment);
    if (value->has_list_value() && std::stoi(name) < value->list_value().values_size()) {
      value = &value->list_value().values(std::stoi(name));
    } else if (value->struct_value().fields().contains(name)) {
      value = &value->struct_value().fields().at(name);
    } else {
      return "";
    }
  }
  return value->has_string_value() ? value->string_value() : ToSortedJson(*value);
}

}  // namespace zipper::test
