// Putting a program's source together.
#include "runtime/opencl/source.h"

#include "base/utf8.h"

#include <stdio.h>
#include <string.h>

enum { MAX_FILES = 128 };

// Warnings are off because some drivers print them.
const char *sq_build_options(const sq_dialect *dialect) {
  return dialect->opencl_c == 30   ? "-cl-std=CL3.0 -w"
         : dialect->opencl_c == 20 ? "-cl-std=CL2.0 -w"
                                   : "-cl-std=CL1.2 -w";
}

static void append_variant(sq_text *source, const sq_variant *variant) {
  const sq_dialect *dialect = variant->dialect;
  sq_text_format(source, "// %s, for %s\n", dialect->name, sq_build_options(dialect));
  for (const char *macro = dialect->macros; *(macro += strspn(macro, " "));) {
    const int name = (int)strcspn(macro, "= "), whole = (int)strcspn(macro, " ");
    sq_text_format(source, "#define %.*s %.*s\n", name, macro, whole > name ? whole - name - 1 : 0,
                   macro + name + (whole > name));
    macro += whole;
  }
  sq_text_format(source, "#define GPU_SHAPE %d\n#define LANES %d\n#define GROUP %d\n", dialect->group > 0,
                 dialect->lanes, variant->group);
  if (variant->rows)
    sq_text_format(source, "#define BLOCK_ROWS %d\n#define BLOCK_TOKENS %d\n", variant->rows, variant->tokens);
}

static void append_baked(sq_text *source, const sq_launch *launch, bool specialize) {
  const sq_kernel_info *kernel = &sq_kernels[launch->kernel];
  sq_text_format(source, "#define LAYOUTS 0x%x\n#define BAKE(a)", launch->layouts);
  for (size_t i = 0; i < kernel->scalar_count; i++) {
    const sq_scalar_info *scalar = &kernel->scalars[i];
    if (scalar->baked == SQ_BAKED_FREE || (scalar->baked == SQ_BAKED_SIZE && !specialize)) continue;
    // A float goes as its bits: exact, and the same in every locale.
    sq_text_format(source, scalar->is_real ? " a.%s = as_float(0x%xU);" : " a.%s = %d;", scalar->name,
                   launch->scalars[i].integer);
  }
  sq_text_format(source, "\n");
}

// Appends an embedded file, with each file that it includes in place, once.
static void append_file(sq_text *source, sq_span path, bool *seen) { // NOLINT(misc-no-recursion): once for each file
  size_t index = 0;
  while (sq_embedded_files[index].path && !sq_span_is(path, sq_embedded_files[index].path)) index++;
  const sq_embedded_file *file = &sq_embedded_files[index];
  if (!file->path || index >= MAX_FILES) {
    sq_text_format(source, "#error %.*s is not embedded\n", (int)path.size, path.data);
    return;
  }
  if (seen[index]) return;
  seen[index] = true;

  static const char include[] = "#include \"", once[] = "#pragma once";
  sq_text_format(source, "#line 1 \"%s\"\n", file->path);
  int number = 1;
  for (const char *line = file->text, *end; (end = strchr(line, '\n')); line = end + 1, number++) {
    if (strncmp(line, include, strlen(include)) == 0) {
      const char *name = line + strlen(include);
      append_file(source, (sq_span){name, strcspn(name, "\"")}, seen);
      sq_text_format(source, "#line %d \"%s\"", number + 1, file->path);
    } else if (strncmp(line, once, strlen(once)) != 0) {
      sq_text_append(source, line, (size_t)(end - line));
      // The compiler does not see a #line in a branch that it skips.
      if (strncmp(line, "#else", 5) == 0 || strncmp(line, "#elif", 5) == 0 || strncmp(line, "#endif", 6) == 0)
        sq_text_format(source, "\n#line %d \"%s\"", number + 1, file->path);
    }
    sq_text_append(source, "\n", 1);
  }
}

static void append_kernel(sq_text *source, const char *name, const char *suffix) {
  char path[128];
  bool seen[MAX_FILES] = {0};
  snprintf(path, sizeof path, "kernels/%s%s.cl", name, suffix);
  append_file(source, sq_span_of(path), seen);
}

// The compiler's messages then give the user's own file and lines.
static void append_user_kernel(sq_text *source, const squall_kernel_options *kernel) {
  static const char helper[] = "#include <squall/unpack.cl>";
  const char *text = sq_without_mark(sq_span_of(kernel->source)).data;
  if (strstr(text, helper)) append_kernel(source, "unpack", "");
  sq_text_format(source, "#line 1 \"");
  for (const char *c = kernel->source_name ? kernel->source_name : kernel->entry; *c; c++)
    sq_text_append(source, (unsigned char)*c < ' ' || strchr("\"\\?", *c) ? "_" : c, 1);
  sq_text_format(source, "\"\n");
  for (const char *found; (found = strstr(text, helper)); text = found + strlen(helper))
    sq_text_append(source, text, (size_t)(found - text));
  sq_text_format(source, "%s\n", text);
}

void sq_source_of_launch(sq_text *source, const sq_launch *launch, bool specialize) {
  if (launch->kind == SQ_LAUNCH_USER && launch->step->main->kernel->source)
    append_user_kernel(source, launch->step->main->kernel);
  if (launch->kind != SQ_LAUNCH_KERNEL) return;
  const sq_kernel_info *kernel = &sq_kernels[launch->kernel];
  append_variant(source, &launch->variant);
  append_baked(source, launch, specialize);
  append_kernel(source, kernel->name, !kernel->shaped ? "" : launch->variant.dialect->group ? "_gpu" : "_cpu");
}

void sq_source_of_probe(sq_text *source, const sq_variant *variant) {
  append_variant(source, variant);
  append_kernel(source, "probe", "");
}
