# The contents of `cmake --install` and of the .deb: the programs, the protos and the client library.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Debian 12's C++ runtime is older than the compiler's, so the programs get a private copy. Static
# linking would put two runtimes into the process, since gRPC and Protobuf load the shared one.
set(runtime_dir ${CMAKE_INSTALL_LIBDIR}/zipper)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${runtime_dir})
foreach(library libgcc_s.so.1 libstdc++.so.6)
  set(copy ${PROJECT_BINARY_DIR}/${runtime_dir}/${library})
  execute_process(COMMAND ${CMAKE_STRIP} -o ${copy}.new ${ZIPPER_RUNTIME_SOURCE_DIR}/${library}
                  COMMAND_ERROR_IS_FATAL ANY)
  # A running program may have the previous copy mapped.
  file(RENAME ${copy}.new ${copy})
  install(PROGRAMS ${copy} DESTINATION ${runtime_dir})
endforeach()
# The build tree has the same layout. With a search path of its own, CMake would pad it with an
# empty entry, which makes the loader search the working directory.
set_target_properties(zipper zipperd PROPERTIES INSTALL_RPATH $ORIGIN/../${runtime_dir}
                      BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS zipper zipperd)
install(DIRECTORY proto/zipper DESTINATION ${CMAKE_INSTALL_DATADIR}/zipper/proto)

set(headers_dir ${CMAKE_INSTALL_INCLUDEDIR}/zipper)
install(FILES client/client.h DESTINATION ${headers_dir}/client)
set(public_model_headers block commit_event error job_report limits load query schema time value)
list(TRANSFORM public_model_headers REPLACE ".+" "model/\\0.h")
install(FILES ${public_model_headers} DESTINATION ${headers_dir}/model)

foreach(library client model proto)
  set_target_properties(zipper_${library} PROPERTIES EXPORT_NAME ${library})
  install(TARGETS zipper_${library} EXPORT ZipperTargets INCLUDES DESTINATION ${headers_dir})
endforeach()
target_compile_features(zipper_client INTERFACE cxx_std_23)
# Debian's Abseil, which the headers include, has a #warning under GCC 16.
target_compile_options(zipper_client INTERFACE $<INSTALL_INTERFACE:-Wno-cpp>)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Zipper)
write_basic_package_version_file(ZipperConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT ZipperTargets NAMESPACE Zipper:: DESTINATION ${package_dir})
install(FILES cmake/ZipperConfig.cmake ${PROJECT_BINARY_DIR}/ZipperConfigVersion.cmake
        DESTINATION ${package_dir})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Zipper project")
set(CPACK_PACKAGE_DESCRIPTION
    "The zipperd service, the zipper command line, the protos and the C++ client library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, tzdata")
# The dependencies of a program that links the client library.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libabsl-dev, libgrpc++-dev, libprotobuf-dev, libsimdjson-dev, pkg-config")
include(CPack)
