// From one set of labels to another. The host works out a table of codes, and a gather applies it.
#include <string.h>

#include "array/kinds.h"
#include "io/number.h"
#include "io/utf8.h"

typedef struct {
  char text[200];
} Advice;

// Where most labels are numbers, it names the first that is none: the cell that made a file's column text.
static Advice advise(Labels labels) {
  // Not a cast, whose codes follow the order in which the labels came.
  Advice advice = {"gpu.groups(x).ids numbers text in its order, x:eq(\"\") finds its gaps, x:cast(\"date\") reads "
                   "dates, and the types of read_csv read numbers"};
  int32_t numbers = 0;
  String odd = {0};
  for (int32_t code = 1; code <= labels.count; code++) {
    String label = labels_at(labels, code);
    bool is_number = scan_number(label.text, label.text + label.length, &(Number){0});
    numbers += is_number;
    if (!odd.length && !is_number) odd = label;
  }
  if (odd.length && numbers > labels.count / 2)
    (void)snprintf(advice.text, sizeof advice.text, "most of its labels are numbers, but not '%s'",
                   excerpt(odd.text, odd.length).text);
  return advice;
}

static void release_held(void *labels) {
  labels_release(*(Labels *)labels);
  free(labels);
}

Labels *text_hold(Operation *o, Labels labels) {
  Labels *held = malloc(sizeof *held);
  if (!held) {
    labels_release(labels);
    if (!o->builder.status) o->builder.status = FAIL_HOST_MEMORY();
    return NULL;
  }
  *held = labels;
  return builder_hold(&o->builder, held, release_held);
}

static int32_t code_of(Builder *b, Labels *labels, String string, bool adds) {
  int32_t code = 0;
  if (!b->status && adds) b->status = labels_intern(labels, string, &code);
  return b->status || adds ? code : labels_find(*labels, string);
}

static int32_t *new_table(Operation *o, Kind kind) {
  return operation_scratch(o, ((size_t)kind.labels.count + 1) * sizeof(int32_t));
}

Term text_compact(Operation *o, Term text) {
  Builder *b = &o->builder;
  if (o->call->recording) return text;
  int32_t *codes = operation_download(o, text.expr);
  Labels *own = text_hold(o, (Labels){0});
  // A position that a guard rules out may hold anything.
  for (int32_t *code = codes; codes && !b->status && code < codes + text.expr->length; code++)
    *code =
        *code >= 1 && *code <= text.kind.labels.count ? code_of(b, own, labels_at(text.kind.labels, *code), true) : 0;
  text.expr = operation_upload(o, DTYPE_I32, text.expr->length, codes);
  if (!b->status) text.kind.labels = *own;
  return text;
}

Expr *text_look_up(Operation *o, Term text, Dtype type, const void *table) {
  Bits code, entry = 0;
  size_t size = (size_t)dtype_size(type);
  if (!o->builder.status && evaluate_constant(text.expr, &code)) {
    memcpy(&entry, (const char *)table + code * size, size);
    return build_constant(&o->builder, type, entry);
  }
  Expr *entries =
      build_take(&o->builder, operation_upload(o, type, text.kind.labels.count + 1, table), text.expr, NULL, NULL);
  // An operation on many columns may have to store some.
  return build_result(&o->builder, entries, entries->length);
}

static Expr *recode(Operation *o, Term text, int32_t *codes) {
  if (!codes) return text.expr;
  codes[0] = 0;
  for (int32_t code = 1; code <= text.kind.labels.count; code++)
    if (codes[code] != code) return text_look_up(o, text, DTYPE_I32, codes);
  return text.expr;
}

static Term compact_if_sparse(Operation *o, Term text) {
  Builder *b = &o->builder;
  bool is_array = text.kind.name == KIND_TEXT && text.expr->length != ANY_LENGTH;
  if (b->status || !is_array || !text_is_sparse(text.kind, text.expr->length)) return text;
  Term compacted = text_compact(o, text);
  if (b->status != STATUS_FAULT) return compacted;
  // The element that faults may never be needed.
  b->status = STATUS_OK;
  return text;
}

Expr *text_translate(Operation *o, Term text, Labels *labels, bool adds) {
  Builder *b = &o->builder;
  Bits only;
  if (b->status) return builder_fail(b, b->status);
  if (text.expr && text.kind.labels.dictionary == labels->dictionary) {
    if (text.kind.labels.count > labels->count) labels->count = text.kind.labels.count;
    return text.expr;
  }
  if (text.expr && evaluate_constant(text.expr, &only) && only)
    text = (Term){.scalar = scalar_string(labels_at(text.kind.labels, (int32_t)only))};
  if (!text.expr) return build_integer(b, DTYPE_I32, code_of(b, labels, scalar_text(text.scalar), adds));
  text = compact_if_sparse(o, text);
  int32_t *codes = new_table(o, text.kind);
  for (int32_t code = 1; !b->status && code <= text.kind.labels.count; code++)
    codes[code] = code_of(b, labels, labels_at(text.kind.labels, code), adds);
  return recode(o, text, b->status ? NULL : codes);
}

static bool lacks_labels(Labels labels, const Term *terms, int count) {
  for (int k = 0; k < count; k++) {
    if (terms[k].kind.name == KIND_TEXT && terms[k].kind.labels.dictionary != labels.dictionary) return true;
    if (terms[k].scalar.kind == SCALAR_STRING && !labels_find(labels, scalar_text(terms[k].scalar))) return true;
  }
  return false;
}

// The array whose codes are kept: the one with the most labels. -1 if there are only strings.
static int choose_base(Operation *o, Term *terms, int count) {
  int base = -1, other = -1;
  for (int k = 0; k < count; k++) {
    Term *term = &terms[k];
    // An empty list has no kind of its own.
    if (term->expr && term->expr->length == 0 && !term->kind.name)
      *term = (Term){build_cast(&o->builder, term->expr, DTYPE_I32), .kind.name = KIND_TEXT};
    if (term_given(*term) && term_kind(*term) != KIND_TEXT && other < 0) other = k;
    if (term->expr && (base < 0 || term->kind.labels.count > terms[base].kind.labels.count)) base = k;
  }
  if (other >= 0)
    REFUSE(o, "%ss cannot be mixed with text; %s", kind_name(terms[other].kind.name),
           advise(base < 0 ? (Labels){0} : terms[base].kind.labels).text);
  return base;
}

static void sort_labels(Operation *o, Term *terms, int count, Kind *kind) {
  int32_t *ranks = new_table(o, *kind);
  Labels sorted = {0};
  if (ranks) o->builder.status = labels_sort(kind->labels, &sorted, ranks + 1);
  if (!text_hold(o, sorted)) return;
  for (int k = 0; k < count; k++)
    if (terms[k].expr) terms[k].expr = recode(o, (Term){terms[k].expr, .kind = *kind}, ranks);
  kind->labels = sorted;
}

Kind text_unify(Operation *o, Term *terms, int count, Purpose purpose) {
  Kind kind = {.name = KIND_TEXT};
  int base = choose_base(o, terms, count);
  if (base >= 0 && !o->builder.status &&
      (purpose >= FOR_ORDERING || (purpose == FOR_MOVING && lacks_labels(terms[base].kind.labels, terms, count))))
    terms[base] = compact_if_sparse(o, terms[base]);
  Labels *labels = text_hold(o, base >= 0 && !o->builder.status ? labels_retain(terms[base].kind.labels) : kind.labels);
  for (int k = 0; k < count; k++)
    if (k != base && term_given(terms[k]))
      terms[k] = term_of(text_translate(o, terms[k], labels, purpose != FOR_MATCHING));
  if (labels) kind.labels = *labels;
  if (purpose >= FOR_ORDERING) sort_labels(o, terms, count, &kind);
  for (int k = 0; k < count; k++)
    if (terms[k].expr) terms[k].kind = kind;
  return kind;
}

void text_refuse(Operation *o, Term text, const char *what) {
  if (o->builder.status) return;
  String string = scalar_text(text.scalar);
  if (text.expr)
    REFUSE(o, "%s is text, which cannot be used here; %s", what, advise(text.kind.labels).text);
  else
    REFUSE(o, "%s must be a number, not the text '%s'", what, excerpt(string.text, string.length).text);
}

Status array_labels(Call *call, Array *array, Array **labels) {
  Operation o;
  Builder *b = &o.builder;
  Term text;
  operation_start(&o, call, NULL);
  operation_reads(&o, array, &text);
  o.keeps_pages = true;
  TRY(operation_open(&o));
  o.length = text.kind.labels.count;
  text.expr = build_cast(b, apply_integer(b, OP_ADD, build_index(b, o.length), 1), DTYPE_I32);
  TRY(operation_deliver(&o, &text, labels));
  (*labels)->read_only = true;
  return STATUS_OK;
}
