// Small graph files for the tests of commands.
#ifndef SQ_TESTS_CLI_GRAPH_FILES_H
#define SQ_TESTS_CLI_GRAPH_FILES_H

#define EXAMPLE_GRAPH(name) (SQ_SOURCE_DIR "/examples/graphs/" name ".json")

// An input x of [2, n] that counts from 1, and one task that doubles it, with a name as JSON spells it.
#define DOUBLING_GRAPH(name)                                                                                           \
  "{\"squall_graph\": 1, \"parameters\": {\"n\": 6},\n"                                                                \
  " \"buffers\": [{\"name\": \"x\", \"role\": \"input\", \"rows\": 2, \"columns\": \"n\", \"data\": {\"iota\": "       \
  "1}}],\n"                                                                                                            \
  " \"tasks\": [{\"name\": \"" name "\", \"kind\": \"add\", \"a\": \"x\", \"b\": \"x\", \"output\": true}]}\n"

#endif
