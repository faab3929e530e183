cmake_minimum_required(VERSION 3.18)
project(persimmon LANGUAGES C)

find_package(squall REQUIRED)
squall_add_plugin(persimmon persimmon.c)
