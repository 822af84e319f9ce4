// Prints the names of a server's tables, using only the installed client library.
#include <iostream>

#include "client/client.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto client = zipper::Client::Connect({.server = argv[1]});
  const auto tables = client.ok() ? (*client)->Tables() : client.status();
  if (!tables.ok()) {
    std::cerr << tables.status() << '\n';
    return 2;
  }
  for (const zipper::TableInfo& table : *tables) std::cout << table.name << '\n';
}
