# `cpack` in the build directory makes a Debian package. It needs dpkg-dev and file.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Drover's maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Kubernetes operator for thousands of tenant databases")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Runs etcd, SeaweedFS, CockroachDB, FoundationDB and YTsaurus from one sharded fleet.")
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DEPENDS tzdata)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_STRIP_FILES ON)
include(CPack)
