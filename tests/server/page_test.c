// The chat page in headless Chromium, driven through WebDriver. Skipped where there is no chromedriver.
#include "base/numbers.h"
#include "tests/server/client.h"

#include <signal.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 120 };

static server driver;
static const char *session;

static json_t *command(const char *path, json_t *body) {
  return at(accepted(REQUEST(driver, json_text("%s%s", session, path), .body = json_dumps(body, 0))), "value");
}

// The browser can resolve no name, so it reaches nothing but loopback.
static void open_browser(void) {
  if (run_program((program_options){0}, (const char *const[]){"chromedriver", "--version", NULL}).status != 0)
    cr_skip_test("there is no chromedriver");
  driver = start_listening((const char *const[]){"chromedriver", "--port=0", NULL}, "successfully on port ");
  const json_t *made = ASK(driver, "/session",
                           "{'capabilities': {'alwaysMatch': {'goog:chromeOptions': {'args': ['--headless', "
                           "'--no-sandbox', '--disable-gpu', '--disable-dev-shm-usage', '--no-proxy-server', "
                           "'--remote-debugging-pipe', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', "
                           "'--user-data-dir=%s']}}}}",
                           scratch_path("browser"));
  session = json_text("/session/%s", text_at(made, "value.sessionId"));
}

static void close_browser(void) {
  if (session) REQUEST(driver, session, .method = "DELETE");
}

static void visit(server s) { command("/url", json_pack("{ss}", "url", json_text("http://127.0.0.1:%d/", s.port))); }

// In the expression, $(id) is an element, and text(selector) what the user sees of the last that fits.
static json_t *evaluate(const char *expression) {
  const json_t *script = json_sprintf("const text = s => [...document.querySelectorAll(s)].pop()?.innerText ?? '';"
                                      "return %s",
                                      expression);
  return command("/execute/sync", json_pack("{sO s[]}", "script", script, "args"));
}

static void await(const char *condition) {
  for (const double start = sq_seconds(); !json_is_true(evaluate(condition)); usleep(50000))
    cr_assert(sq_seconds() - start < PATIENCE_SECONDS, "never %s in: %s", condition,
              json_string_value(evaluate("text('body')")));
}

static void act_on(const char *selector, const char *action, json_t *body) {
  json_t *element = command("/element", json_pack("{ss ss}", "using", "css selector", "value", selector));
  command(json_text("/element/%s/%s", json_string_value(json_object_iter_value(json_object_iter(element))), action),
          body);
}

static void click(const char *selector) { act_on(selector, "click", json_object()); }
static void type(const char *selector, const char *keys) { act_on(selector, "value", json_pack("{ss}", "text", keys)); }

#define ENTER "\uE007"
#define MARKUP "<img src=x onerror=document.title=1><b>bold</b>&amp;"

static void see_a_whole_answer(void) {
  static const char thinker[] = "{% for m in messages %}{{ m.content }}{% endfor %}<think>";
  const server s = SERVE("--api-key", "secret", "--alias", "<i>tiny", "--temp", "0", "--logit-bias", "100+100",
                         "--reasoning-budget", "5", "--grammar", "root ::= \"" MARKUP "\\n```c\\nint x;\\n```\"",
                         "--chat-template-file", scratch_file("t.jinja", thinker, strlen(thinker)), "--log-prompts");
  visit(s);
  await("!$('settings').hidden");
  type("#prompt", "<u>Hi" ENTER);
  await("text('.error').includes('API key') && $('prompt').value === '<u>Hi'");
  type("#key", "secret");
  click("#send");
  await("/^\\d+ tokens, [\\d.]+ tokens.s$/.test(text('.note')) && !$('send').hidden && text('#model') === '<i>tiny'");
  cr_assert_str_eq(json_string_value(evaluate("text('.assistant .text div:first-child')")), MARKUP);
  await("text('pre') === 'int x;' && text('.user') === '<u>Hi'");
  await("document.title === 'Squall' && !document.querySelector('img, b, i, u')");

  await("text('details:not([hidden])') === 'Reasoning'");
  click("details:not([hidden]) summary");
  await("text('details:not([hidden])').includes('aaaaa')");
  await("performance.getEntriesByType('resource').every(r => r.name.startsWith(location.origin + '/v1/'))");

  type("#prompt", "Again" ENTER);
  await("document.querySelectorAll('pre').length === 2");
  assert_holds(contents_of(s.log, NULL), "{\"role\":\"assistant\",\"content\":\"<img");
}

static void stop_an_answer(void) {
  const server s = SERVE("--reference", "--grammar", "root ::= [a-z ]+", "--logit-bias", "2-inf");
  visit(s);
  type("#prompt", "Go on" ENTER);
  await("text('.assistant .text').length > 3 && text('.note').includes('tokens/s') && $('send').hidden");
  click("#stop");
  await("text('.note').includes('(stopped)') && !$('send').hidden && text('.assistant .text').length > 3");
  await_metric(s, "requests_cancelled_total", 1);
  click("#clear");
  await("text('#log') === ''");
}

Test(page, streams_folds_reasoning_keeps_text_as_text_and_stops, .fini = close_browser) {
  open_browser();
  see_a_whole_answer();
  stop_an_answer();
}
