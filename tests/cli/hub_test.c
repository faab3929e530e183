// pull, list and rm, against a mock hub: what is fetched, where it lands, and what each fault leads to.
#include "base/numbers.h"
#include "tests/cli/mock_hub.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define FOLDER "huggingface/hub/models--acme--tiny"
#define SNAPSHOT FOLDER "/snapshots/" FIRST_COMMIT
#define GGUF "tiny-Q4_0.gguf"

enum { WEIGHT_BYTES = 100000 };

static sq_span weights(void) {
  static char bytes[WEIGHT_BYTES];
  uint64_t seed = 1;
  for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (char)sq_random_bits(&seed);
  return (sq_span){bytes, sizeof bytes};
}

// Each file's content is its name.
#define PUT_ALL(hub, ...) put_all(hub, (const char *const[]){__VA_ARGS__, NULL})
static mock_hub *put_all(mock_hub *hub, const char *const *paths) {
  for (; *paths; paths++) mock_hub_put(hub, *paths, sq_span_of(*paths));
  return hub;
}

static mock_hub *start_gguf_hub(void) {
  mock_hub *hub = mock_hub_start();
  mock_hub_put(hub, GGUF, weights());
  return hub;
}

static mock_hub *start_sharded_hub(void) {
  mock_hub *hub = PUT_ALL(mock_hub_start(), "config.json", "tokenizer.json", "tokenizer_config.json", "README.md",
                          "generation_config.json", "chat_template.jinja", "a.safetensors", "unused.safetensors",
                          "pytorch_model.bin", "onnx/config.json");
  mock_hub_put(hub, "b.safetensors", weights());
  mock_hub_put(
      hub, "model.safetensors.index.json",
      sq_span_of("{\"weight_map\": {\"x\": \"a.safetensors\", \"y\": \"b.safetensors\", \"z\": \"a.safetensors\"}}"));
  return hub;
}

static void assert_pulls_weights(void) {
  cr_assert_str_eq(output_of(SQUALL("pull", REPOSITORY)), scratch_path(SNAPSHOT "/" GGUF "\n"));
  size_t size;
  const char *bytes = contents_of(scratch_path(SNAPSHOT "/" GGUF), &size);
  cr_assert(size == WEIGHT_BYTES && memcmp(bytes, weights().data, size) == 0);
  cr_assert_eq(count_matches(FOLDER "/blobs/*.incomplete"), 0);
}

static void assert_nothing_looks_whole(void) {
  cr_assert_eq(json_array_size(json_of(SQUALL("list", "--json"))), 0);
  setenv("HF_HUB_OFFLINE", "1", true);
  assert_exits(SQUALL("pull", REPOSITORY), 1, "HF_HUB_OFFLINE");
  unsetenv("HF_HUB_OFFLINE");
}

static void leave_incomplete(const mock_file *file, const void *data, size_t size) {
  char name[256];
  snprintf(name, sizeof name, FOLDER "/blobs/%s.incomplete", file->hash);
  scratch_file(name, data, size);
}

Test(hub, a_pull_lays_out_hugging_faces_cache) {
  mock_hub *hub = PUT_ALL(mock_hub_start(), "tokenizer.json");
  mock_hub_put(hub, "config.json", sq_span_of("hello\n"));
  mock_hub_put(hub, "model.safetensors", sq_span_of("abc"));
  cr_assert_str_eq(output_of(SQUALL("pull", REPOSITORY)), scratch_path(SNAPSHOT "\n"));
  cr_assert_str_eq(contents_of(scratch_path(FOLDER "/refs/main"), NULL), FIRST_COMMIT);

  // What `git hash-object` and `sha256sum` give.
  char target[256] = "";
  cr_assert(readlink(scratch_path(SNAPSHOT "/config.json"), target, sizeof target) > 0);
  cr_assert_str_eq(target, "../../blobs/ce013625030ba8dba906f756967f9e9ca394464a");
  cr_assert(readlink(scratch_path(SNAPSHOT "/model.safetensors"), target, sizeof target) > 0);
  cr_assert_str_eq(target, "../../blobs/ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

Test(hub, only_the_files_that_the_model_needs_are_fetched_across_pages) {
  mock_hub *hub = start_sharded_hub();
  hub->page_size = 5;
  output_of(SQUALL("pull", REPOSITORY));
  cr_assert_eq(count_matches(SNAPSHOT "/*"), 8);
  cr_assert_eq(count_matches(SNAPSHOT "/[ab].safetensors"), 2);
  cr_assert_eq(count_matches(FOLDER "/blobs/*"), 8);
  assert_holds(output_of(SQUALL("list")), REPOSITORY);
}

Test(hub, a_missing_shard_makes_a_model_not_whole) {
  start_sharded_hub();
  output_of(SQUALL("pull", REPOSITORY));
  cr_assert(unlink(scratch_path(SNAPSHOT "/b.safetensors")) == 0);
  assert_nothing_looks_whole();
}

Test(hub, the_default_quant_is_the_nearest_that_runs_and_never_a_projector) {
  PUT_ALL(mock_hub_start(), "mmproj-Q4_0.gguf", "tiny-IQ4_KS.gguf", "tiny.f16.gguf", "tiny_q8_0.gguf",
          "tiny-BF16.gguf");
  assert_holds(output_of(SQUALL("pull", REPOSITORY)), "/tiny_q8_0.gguf\n");
  assert_holds(output_of(SQUALL("pull", REPOSITORY ":F16")), "/tiny.f16.gguf\n");
  assert_holds(output_of(SQUALL("pull", REPOSITORY ":bf16")), "/tiny-BF16.gguf\n");
  assert_exits(SQUALL("pull", REPOSITORY ":IQ4_KS"), 0, "a type that Squall does not run");
  assert_exits(SQUALL("pull", REPOSITORY ":Q4_0"), 1, "no Q4_0 file; it offers IQ4_KS, F16, Q8_0, BF16");
}

Test(hub, a_repository_of_types_that_do_not_run_is_not_fetched_unasked) {
  PUT_ALL(mock_hub_start(), "tiny-IQ1_KT.gguf");
  assert_exits(SQUALL("pull", REPOSITORY), 1, "pick one after a colon: IQ1_KT");
}

Test(hub, q4_k_m_is_the_default_and_a_lone_mixture_is_taken) {
  mock_hub *hub = PUT_ALL(mock_hub_start(), "tiny-IQ3_M.gguf");
  assert_holds(output_of(SQUALL("pull", REPOSITORY)), "/tiny-IQ3_M.gguf\n");
  PUT_ALL(hub, "tiny-Q4_0.gguf", "tiny-Q4_K_M.gguf");
  assert_holds(output_of(SQUALL("pull", REPOSITORY)), "/tiny-Q4_K_M.gguf\n");
}

Test(hub, a_split_gguf_comes_with_all_its_shards) {
  mock_hub *hub = PUT_ALL(mock_hub_start(), "Q8_0/tiny-Q8_0-00001-of-00002.gguf");
  assert_exits(SQUALL("pull", REPOSITORY), 1, "lacks the shard Q8_0/tiny-Q8_0-00002-of-00002.gguf");
  PUT_ALL(hub, "Q8_0/tiny-Q8_0-00002-of-00002.gguf");
  assert_holds(output_of(SQUALL("pull", REPOSITORY)), "00001-of-00002.gguf\n");
  assert_holds(contents_of(scratch_path(SNAPSHOT "/Q8_0/tiny-Q8_0-00002-of-00002.gguf"), NULL), "00002-of");
}

Test(hub, a_quant_of_safetensors_is_a_type_to_convert_to) {
  start_sharded_hub();
  assert_exits(SQUALL("pull", REPOSITORY ":IQ1_S"), 2, "cannot convert to the type 'IQ1_S'");
  assert_holds(output_of(SQUALL("pull", REPOSITORY ":Q4_0")), SNAPSHOT "\n");
}

Test(hub, dropped_connections_are_resumed) {
  mock_hub *hub = start_gguf_hub();
  hub->drop_after = 9000;
  assert_pulls_weights();
  assert_holds(hub->log, GGUF " range=99000\n");
}

Test(hub, a_failed_download_never_looks_whole_and_the_next_resumes_it) {
  mock_hub *hub = start_gguf_hub();
  hub->stop_at = 60000;
  assert_exits(SQUALL("pull", REPOSITORY), 1, GGUF ": the connection to http://127.0.0.1");
  assert_nothing_looks_whole();
  assert_exits(SQUALL("list"), 0, "a download of " REPOSITORY " is unfinished");
  hub->stop_at = 0;
  hub->log[0] = '\0';
  assert_pulls_weights();
  assert_holds(hub->log, GGUF " range=60000\n");
  assert_lacks(hub->log, GGUF "\n");
}

Test(hub, a_server_may_ignore_ranges) {
  mock_hub *hub = start_gguf_hub();
  hub->ignore_ranges = true;
  leave_incomplete(hub->files, weights().data, 500);
  assert_pulls_weights();
  assert_lacks(hub->log, GGUF "\n");
}

Test(hub, a_damaged_leftover_is_fetched_again) {
  leave_incomplete(start_gguf_hub()->files, "rubbish", 7);
  assert_pulls_weights();
}

Test(hub, a_wrong_checksum_leaves_nothing) {
  start_gguf_hub()->corrupt = true;
  assert_exits(SQUALL("pull", REPOSITORY), 1, "checksum is wrong (SHA-256");
  cr_assert_eq(count_matches(FOLDER "/blobs/*"), 0);
  assert_nothing_looks_whole();
}

Test(hub, small_files_are_checked_too) {
  mock_hub *hub = start_sharded_hub();
  hub->files[0].content = sq_span_of("CONFIG.JSON");
  assert_exits(SQUALL("pull", REPOSITORY), 1, "config.json: its checksum is wrong (SHA-1");
}

Test(hub, a_stall_times_out) {
  start_gguf_hub()->stall = true;
  setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1", true);
  assert_exits(SQUALL("pull", REPOSITORY), 1, "timed out");
}

Test(hub, a_busy_server_is_tried_again_but_not_forever) {
  mock_hub *hub = start_gguf_hub();
  hub->busy = 2;
  assert_pulls_weights();
  hub->busy = 100;
  assert_exits(SQUALL("pull", REPOSITORY), 1, "HTTP 503");
}

Test(hub, so_is_one_that_limits_the_rate) {
  mock_hub *hub = start_gguf_hub();
  hub->busy_code = 429;
  hub->busy = 2;
  assert_pulls_weights();
  hub->busy = 100;
  assert_exits(SQUALL("pull", REPOSITORY), 1, "(HTTP 429); try again later");
}

Test(hub, two_processes_can_pull_one_model) {
  mock_hub *hub = start_gguf_hub();
  hub->drop_after = 1000; // so that they overlap
  const char *script = "\"$0\" pull " REPOSITORY " & \"$0\" pull " REPOSITORY " && wait $!";
  const char *paths =
      output_of(run_program((program_options){0}, (const char *[]){"bash", "-c", script, SQUALL_PROGRAM, NULL}));
  cr_assert_str_eq(paths, scratch_path(SNAPSHOT "/" GGUF "\n%s", scratch_path(SNAPSHOT "/" GGUF "\n")));
  assert_lacks(strstr(hub->log, "range=99000") + 1, "range=");
  assert_pulls_weights();
}

Test(hub, a_mirror_may_know_only_the_branch) {
  start_gguf_hub()->only_revision = true;
  assert_pulls_weights();
}

Test(hub, unknown_names_say_what_the_hub_said) {
  start_gguf_hub();
  assert_exits(SQUALL("pull", "acme/absent"), 1, "cannot download acme/absent: not found");
  assert_exits(SQUALL("pull", REPOSITORY, "--revision", "v9"), 1, "HTTP 404: Nothing by that name");
  assert_exits(SQUALL("pull", "tiny"), 2, "org/repo[:quant]");
  cr_assert_eq(count_matches("huggingface/hub/*"), 0);
}

Test(hub, the_token_comes_from_the_environment_or_its_file) {
  start_gguf_hub()->token = "secret";
  assert_exits(SQUALL("pull", REPOSITORY), 1, "set HF_TOKEN");
  scratch_file("huggingface/token", "secret\n", 7);
  setenv("HF_TOKEN", "wrong", true);
  assert_exits(SQUALL("pull", REPOSITORY), 1, "that HF_TOKEN grants access");
  unsetenv("HF_TOKEN");
  assert_pulls_weights();
}

Test(hub, the_token_reaches_no_other_server) {
  const mock_hub *other = PUT_ALL(start_gguf_hub(), "README.md");
  mock_hub *hub = PUT_ALL(start_gguf_hub(), "README.md");
  hub->cdn = hub->pages = other;
  hub->page_size = 1;
  setenv("HF_TOKEN", "secret", true);
  assert_pulls_weights();
  assert_holds(hub->log, GGUF " token=secret");
  assert_holds(other->log, "cursor=1");
  assert_holds(other->log, GGUF);
  assert_lacks(other->log, "secret");
}

Test(hub, names_cannot_leave_the_cache) {
  mock_hub *hub = PUT_ALL(mock_hub_start(), "../../../../out-Q4_0.gguf");
  assert_exits(SQUALL("pull", REPOSITORY), 1, "unsafe name");
  hub->files[0].path = GGUF;
  memcpy(hub->files[0].hash, "../../", 6);
  assert_exits(SQUALL("pull", REPOSITORY), 1, "no checksum");
  hub->commit = "../../out";
  assert_exits(SQUALL("pull", REPOSITORY), 1, "named no commit");
  assert_exits(SQUALL("pull", REPOSITORY, "--revision", "../out"), 1, "not a branch");
  assert_exits(SQUALL("rm", "../.."), 2, "not a hub name");
  cr_assert_eq(count_matches("huggingface"), 0);
}

Test(hub, a_pull_updates_and_fetches_only_what_changed) {
  mock_hub *hub = start_sharded_hub();
  output_of(SQUALL("pull", REPOSITORY));
  hub->commit = SECOND_COMMIT;
  mock_hub_put(hub, "config.json", sq_span_of("{}"));
  hub->log[0] = '\0';
  assert_holds(output_of(SQUALL("pull", REPOSITORY)), SECOND_COMMIT);
  assert_holds(hub->log, "/config.json");
  assert_lacks(hub->log, "safetensors");

  setenv("HF_HUB_OFFLINE", "1", true);
  assert_holds(output_of(SQUALL("pull", REPOSITORY)), SECOND_COMMIT);
  assert_holds(output_of(SQUALL("pull", REPOSITORY, "--revision", FIRST_COMMIT)), FIRST_COMMIT);
}

Test(hub, an_update_keeps_unchanged_quants_usable) {
  mock_hub *hub = PUT_ALL(start_gguf_hub(), "tiny-Q8_0.gguf");
  assert_pulls_weights();
  hub->commit = SECOND_COMMIT;
  output_of(SQUALL("pull", REPOSITORY ":Q8_0"));
  setenv("HF_HUB_OFFLINE", "1", true);
  assert_holds(output_of(SQUALL("pull", REPOSITORY ":Q4_0")), SECOND_COMMIT "/" GGUF);
}

Test(hub, a_revision_may_hold_slashes) {
  start_gguf_hub()->revision = "refs%2Fpr%2F1";
  output_of(SQUALL("pull", REPOSITORY, "--revision=refs/pr/1"));
  cr_assert_str_eq(contents_of(scratch_path(FOLDER "/refs/refs/pr/1"), NULL), FIRST_COMMIT);
  assert_holds(output_of(SQUALL("list")), "refs/pr/1");
}

Test(hub, hf_hub_cache_moves_the_cache) {
  start_gguf_hub();
  setenv("HF_HUB_CACHE", scratch_path("elsewhere"), true);
  assert_holds(output_of(SQUALL("pull", REPOSITORY)), "/elsewhere/models--acme--tiny/");
}

Test(hub, a_download_waits_for_the_blobs_lock) {
  char name[256];
  snprintf(name, sizeof name, "huggingface/hub/.locks/models--acme--tiny/%s.lock", start_gguf_hub()->files->hash);
  const int lock = open(scratch_file(name, "", 0), O_RDWR | O_CLOEXEC);
  cr_assert(flock(lock, LOCK_EX) == 0);
  // Reads the first line of stderr, and then stops the program.
  const char *script =
      "coproc { exec \"$0\" pull " REPOSITORY " 2>&1; }; head -n 1 <&\"${COPROC[0]}\"; kill $COPROC_PID";
  assert_holds(run_program((program_options){0}, (const char *[]){"bash", "-c", script, SQUALL_PROGRAM, NULL}).out,
               "waiting for another download of " GGUF);
  close(lock);
  assert_pulls_weights();
}

Test(hub, only_a_terminal_gets_a_progress_bar) {
  start_gguf_hub();
  cr_assert_str_eq(SQUALL("pull", REPOSITORY).err, "squall: downloading " GGUF " (97.7 KiB)\n");
  output_of(SQUALL("rm", REPOSITORY));
  assert_holds(output_of(SQUALL_WITH((program_options){.terminal = true}, "pull", REPOSITORY)), "####] 100% of");
}

Test(hub, rm_deletes_one_quant_or_the_whole_repository) {
  PUT_ALL(start_gguf_hub(), "tiny-Q8_0.gguf");
  assert_pulls_weights();
  output_of(SQUALL("pull", REPOSITORY ":Q8_0"));
  cr_assert_eq(json_array_size(json_of(SQUALL("list", "--json"))), 2);

  output_of(SQUALL("rm", REPOSITORY ":q8_0"));
  const char *name;
  json_int_t size;
  cr_assert(json_unpack(json_of(SQUALL("list", "--json")), "[{ss sI}!]", "name", &name, "size", &size) == 0);
  cr_assert(strcmp(name, REPOSITORY ":Q4_0") == 0 && size == WEIGHT_BYTES);
  cr_assert_eq(count_matches(FOLDER "/blobs/*"), 1);
  assert_exits(SQUALL("rm", REPOSITORY ":Q8_0"), 1, "not in the cache");

  output_of(SQUALL("rm", REPOSITORY));
  cr_assert_eq(count_matches(FOLDER), 0);
  assert_exits(SQUALL("rm", REPOSITORY), 1, "not in the cache");
}
