// Loads the three departments of the employee Zhou, and looks up the department as of each order's
// date.
#include <initializer_list>
#include <iostream>
#include <utility>

#include "client/client.h"
#include "model/error.h"

namespace {

// Any value may be sent as text: the server parses it according to the column's type.
zipper::Column MakeTextColumn(std::initializer_list<const char*> texts) {
  zipper::Column column;
  for (const char* text : texts) column.Append(zipper::Value::Text(text));
  return column;
}

absl::Status LoadDepartments(zipper::Client& client) {
  const absl::Status create_status =
      client.Create("staff", {.columns = {{"name"}, {"dept"}}, .key = {"name"}}).status();
  if (!zipper::HasReason(create_status, zipper::Reason::kTableExists))
    ZIPPER_RETURN_IF_ERROR(create_status);

  ZIPPER_ASSIGN_OR_RETURN(const auto load, client.BeginLoad("staff", {.columns = {"name", "dept"},
                                                                      .load_id = "moves"}));
  ZIPPER_RETURN_IF_ERROR(
      load->Add({.rows = 3,
                 .values = {MakeTextColumn({"Zhou", "Zhou", "Zhou"}),
                            MakeTextColumn({"dept2", "dept3", "dept1"})},
                 .times = MakeTextColumn({"2018-05-01", "2018-06-10", "2018-06-15"})}));
  return load->Finish().status();
}

absl::Status LookUpDepartments(zipper::Client& client) {
  const zipper::KeyBlock orders = {
      .rows = 3,
      .keys = {MakeTextColumn({"Zhou", "Zhou", "Zhou"})},
      .times = MakeTextColumn({"2018-04-30", "2018-05-22", "2018-06-10"})};
  bool sent = false;
  const auto next_keys = [&](zipper::KeyBlock& block) {
    block = orders;
    return !std::exchange(sent, true);
  };
  size_t order_index = 0;
  const auto print_results = [&](zipper::VersionBlock& results) {
    for (size_t row = 0; row < results.size(); ++row) {
      std::cout << orders.times[order_index++].text << ": ";
      if (results.misses[row] != zipper::Miss::kNone) {
        std::cout << zipper::MissName(results.misses[row]) << "\n";
      } else {
        std::cout << results.values[0][row].text << ", surrogate key "
                  << zipper::Number(results.surrogate_keys[row]) << "\n";
      }
    }
    return absl::OkStatus();
  };
  zipper::LookupSpec spec;
  spec.projection.columns = std::vector<std::string>{"dept"};
  return client.AsOf("staff", spec, next_keys, print_results);
}

absl::Status RunExample(const char* server) {
  ZIPPER_ASSIGN_OR_RETURN(const auto client, zipper::Client::Connect({.server = server}));
  ZIPPER_RETURN_IF_ERROR(LoadDepartments(*client));
  return LookUpDepartments(*client);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? RunExample(argv[1]) : absl::InvalidArgumentError("usage: departments HOST:PORT");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
