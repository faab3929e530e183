// What the MPI module exports, as `squall_mpi_module`.
#ifndef SQ_MPI_LINK_H
#define SQ_MPI_LINK_H

#include <squall/placement.h>

typedef struct {
  const char *(*start)(squall_link *link); // NULL, or what is wrong
  void (*end)(void);
} sq_mpi_module;

#endif
