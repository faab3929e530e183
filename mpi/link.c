// The optional module that carries a link's messages over MPI. The program loads it when mpirun has started it.
#include "mpi/link.h"

#include <mpi.h>
#include <sched.h>
#include <time.h>

enum { LONGEST_MESSAGE = 1 << 30 };

// MPI would wait by spinning, on a core that a neighbour or this rank's own kernels need. A wait that is over in a step
// polls often, and an idle server's hardly at all.
static void finish(MPI_Request *request) {
  const double start = MPI_Wtime();
  for (int done; MPI_Test(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;) {
    const double waited = MPI_Wtime() - start;
    if (waited < 50e-6)
      sched_yield();
    else
      nanosleep(&(struct timespec){.tv_nsec = waited < 5 ? 20000 : 5000000}, NULL);
  }
}

static int piece_of(size_t bytes) { return bytes < LONGEST_MESSAGE ? (int)bytes : LONGEST_MESSAGE; }

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): `finish` tests each request until it is done
static void send_bytes(void *user, int32_t to, int32_t lane, const void *data, size_t bytes) {
  (void)user;
  for (size_t done = 0; done < bytes; done += LONGEST_MESSAGE) {
    MPI_Request request;
    MPI_Isend((const char *)data + done, piece_of(bytes - done), MPI_BYTE, to, lane, MPI_COMM_WORLD, &request);
    finish(&request);
  }
}

static void receive_bytes(void *user, int32_t from, int32_t lane, void *data, size_t bytes) {
  (void)user;
  for (size_t done = 0; done < bytes; done += LONGEST_MESSAGE) {
    MPI_Request request;
    MPI_Irecv((char *)data + done, piece_of(bytes - done), MPI_BYTE, from, lane, MPI_COMM_WORLD, &request);
    finish(&request);
  }
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

// MPI's default handler ends the job at any failure, with a message.
static const char *start(squall_link *link) {
  int threads, rank, ranks;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &threads);
  if (threads < MPI_THREAD_MULTIPLE) return "this MPI does not let several threads call it";
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  *link = (squall_link){sizeof *link, rank, ranks, send_bytes, receive_bytes};
  return NULL;
}

static void end(void) { MPI_Finalize(); }

__attribute__((visibility("default"))) const sq_mpi_module squall_mpi_module = {start, end};
