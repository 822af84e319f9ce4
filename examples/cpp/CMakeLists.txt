cmake_minimum_required(VERSION 4.4)
project(Departments LANGUAGES C CXX)

find_package(Zipper REQUIRED)

add_executable(departments departments.cc)
target_link_libraries(departments PRIVATE Zipper::client)
