# Defines the target ferrule::ferrule, for C and C++17.
get_filename_component(_ferrule_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET ferrule::ferrule)
  add_library(ferrule::ferrule SHARED IMPORTED)
  set_target_properties(ferrule::ferrule PROPERTIES
    IMPORTED_LOCATION "${_ferrule_prefix}/lib/libferrule.so.1"
    IMPORTED_SONAME "libferrule.so.1"
    INTERFACE_INCLUDE_DIRECTORIES "${_ferrule_prefix}/include")
endif()

unset(_ferrule_prefix)
