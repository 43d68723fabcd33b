# For Gradle and the NDK. scripts/vad.sh builds the same files without them.
cmake_minimum_required(VERSION 3.22)
project(privsdk_vad C)

set(SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/../../../../build/webrtcvad/cbits)
if(NOT EXISTS ${SOURCE})
  message(FATAL_ERROR "The source of webrtcvad is missing; run android_demo/scripts/fetch.sh app webrtcvad assets")
endif()
file(GLOB DETECTOR ${SOURCE}/webrtc/common_audio/*/*.c)

add_library(privsdk_vad SHARED vad_jni.c ${DETECTOR})
target_include_directories(privsdk_vad PRIVATE ${SOURCE})
target_compile_definitions(privsdk_vad PRIVATE WEBRTC_POSIX)
target_compile_options(privsdk_vad PRIVATE -O2 -fwrapv -fvisibility=hidden)
target_link_options(privsdk_vad PRIVATE -Wl,-z,max-page-size=16384)
