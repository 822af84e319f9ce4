// Implements LoadStream over the Load RPC.
#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "client/client.h"
#include "client/connection.h"
#include "model/error.h"
#include "proto/block_conversion.h"
#include "proto/message_conversion.h"
#include "zipper/v1/service.grpc.pb.h"

namespace zipper {

inline absl::Status MakeOldServerError(std::string_view feature) {
  return MakeError(Reason::kBadRequest, "the server is of release 0.1.0, which does not support ",
                   ToAbsl(feature), "; upgrade zipperd");
}

class GrpcLoadStream final : public LoadStream {
 public:
  explicit GrpcLoadStream(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)) {}
  ~GrpcLoadStream() override {
    if (writer_ != nullptr) Abort(absl::CancelledError());
  }

  absl::Status Begin(v1::ZipperService::Stub& stub, const v1::LoadRequest& request) {
    ZIPPER_RETURN_IF_ERROR(
        connection_->PrepareCall(Connection::CallKind::kWrite, "", request, context_));
    writer_ = stub.Load(&context_, &response_);
    writer_->Write(request);
    writer_->WaitForInitialMetadata();
    const auto& metadata = context_.GetServerInitialMetadata();
    if (!metadata.contains(proto::kAcceptedKey)) return CloseWithError();
    supports_extended_spec_ = metadata.contains(proto::kExtendedSpecKey);
    return absl::OkStatus();
  }

  bool supports_extended_spec() const { return supports_extended_spec_; }

  absl::Status Add(RowBlock block) override {
    ZIPPER_RETURN_IF_ERROR(stream_status_);
    if (!block.unsent.empty() && !supports_extended_spec_) {
      Abort(MakeOldServerError("patches"));
      return stream_status_;
    }
    v1::LoadRequest request;
    proto::ToProto(block, *request.mutable_block());
    if (const absl::Status size_status = CheckRequestSize(request); !size_status.ok()) {
      Abort(size_status);
      return size_status;
    }
    row_count_ += block.rows;
    return writer_->Write(request) ? absl::OkStatus() : CloseWithError();
  }

  absl::StatusOr<Receipt> Finish() override {
    ZIPPER_RETURN_IF_ERROR(stream_status_);
    v1::LoadRequest request;
    request.mutable_end()->set_rows(row_count_);
    writer_->WriteLast(request, {});
    ZIPPER_RETURN_IF_ERROR(Close());
    return proto::FromProto(response_.receipt());
  }

 private:
  absl::Status Close() {
    const absl::Status status =
        connection_->FinishCall(Connection::CallKind::kWrite, context_, writer_->Finish());
    writer_.reset();
    stream_status_ =
        status.ok() ? MakeError(Reason::kBadRequest, "the load has already ended") : status;
    return status;
  }

  absl::Status CloseWithError() {
    Close().IgnoreError();
    return stream_status_;
  }

  void Abort(const absl::Status& cause) {
    context_.TryCancel();
    Close().IgnoreError();
    stream_status_ = cause;
  }

  const std::shared_ptr<Connection> connection_;
  grpc::ClientContext context_;
  v1::LoadResponse response_;
  std::unique_ptr<grpc::ClientWriter<v1::LoadRequest>> writer_;
  uint64_t row_count_ = 0;
  bool supports_extended_spec_ = false;
  absl::Status stream_status_;  // OK while the stream is open.
};

}  // namespace zipper
