// The function behind each command.
#ifndef SQ_CLI_COMMANDS_H
#define SQ_CLI_COMMANDS_H

#include "cli/arguments.h"

squall_status *sq_command_run(const sq_arguments *arguments);
squall_status *sq_command_vocode(const sq_arguments *arguments);
squall_status *sq_command_embed(const sq_arguments *arguments);
squall_status *sq_command_rerank(const sq_arguments *arguments);
squall_status *sq_command_serve(const sq_arguments *arguments);
squall_status *sq_command_devices(const sq_arguments *arguments);
squall_status *sq_command_selftest(const sq_arguments *arguments);
squall_status *sq_command_tune(const sq_arguments *arguments);
squall_status *sq_command_pull(const sq_arguments *arguments);
squall_status *sq_command_list(const sq_arguments *arguments);
squall_status *sq_command_rm(const sq_arguments *arguments);
squall_status *sq_command_show(const sq_arguments *arguments);
squall_status *sq_command_bench(const sq_arguments *arguments);
squall_status *sq_command_graph(const sq_arguments *arguments);
squall_status *sq_command_diff(const sq_arguments *arguments);
squall_status *sq_command_perplexity(const sq_arguments *arguments);
squall_status *sq_command_logits(const sq_arguments *arguments);
squall_status *sq_command_tokenize(const sq_arguments *arguments);
squall_status *sq_command_template(const sq_arguments *arguments);
squall_status *sq_command_convert(const sq_arguments *arguments);
squall_status *sq_command_synth(const sq_arguments *arguments);
squall_status *sq_command_planners(const sq_arguments *arguments);

#endif
