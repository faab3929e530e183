cmake_minimum_required(VERSION 3.18)
project(shortconv LANGUAGES C)

find_package(squall REQUIRED)
squall_add_plugin(shortconv shortconv.c shortconv.cl)
