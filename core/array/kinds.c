// What holds for all kinds. Dates and text have files of their own.
#include "array/kinds.h"

Term kinds_numbers(Operation *o, Term term, const char *what) {
  if (term_kind(term) == KIND_NUMBER) return term;
  if (term.kind.name == KIND_DATE) return term_of(date_to_seconds(&o->builder, term));
  text_refuse(o, term, what);
  return term_of(builder_fail(&o->builder, STATUS_INVALID));
}

static Kind unify_dates(Operation *o, Term *terms, int count, Purpose purpose) {
  Kind kind = {.name = KIND_DATE};
  for (int k = 0; k < count; k++)
    if (terms[k].kind.decimals > kind.decimals) kind.decimals = terms[k].kind.decimals;
  // A term may need a finer unit than the dates have, and the others then follow it.
  for (int round = 0; round < 2; round++)
    for (int k = 0; k < count; k++) {
      if (!term_given(terms[k])) continue;
      terms[k] = date_from(o, terms[k], kind.decimals, purpose);
      kind.decimals = terms[k].kind.decimals;
      kind.gaps = kind.gaps || terms[k].kind.gaps;
    }
  return kind;
}

Kind kinds_unify(Operation *o, Term *terms, int count, Purpose purpose) {
  bool has_text = false, has_dates = false, has_string = false;
  for (int k = 0; k < count; k++) {
    has_text = has_text || terms[k].kind.name == KIND_TEXT;
    has_dates = has_dates || terms[k].kind.name == KIND_DATE;
    has_string = has_string || terms[k].scalar.kind == SCALAR_STRING;
  }
  if (has_text || (has_string && !has_dates)) return text_unify(o, terms, count, purpose);
  return has_dates ? unify_dates(o, terms, count, purpose) : (Kind){0};
}

Scalar kinds_blank(KindName kind) {
  return kind == KIND_TEXT ? scalar_string((String){"", 0}) : kind == KIND_DATE ? scalar_float(NAN) : scalar_integer(0);
}

Expr *kinds_missing(Builder *b, Term term) {
  if (term.kind.gaps) return apply_integer(b, OP_EQ, term.expr, DATE_GAP);
  return dtype_is_float(term.expr->type) ? build_apply(b, OP_ISNAN, term.expr, NULL) : NULL;
}

Expr *kinds_apply(Builder *b, Operator op, Kind kind, Expr *left, Expr *right) {
  Expr *result = build_apply(b, op, left, right);
  if (op != OP_MAX || !kind.gaps) return result;
  Expr *least = build_apply(b, OP_MIN, left, right);
  return build_select(b, apply_integer(b, OP_EQ, least, DATE_GAP), least, result);
}

// ---- Writing ----

// All of a target's storage, which is locked.
static Term read_storage(Operation *o, Storage *storage) {
  Builder *b = &o->builder;
  if (!b->status) b->status = pages_flush(storage, &o->evaluator);
  return (Term){storage_read(storage, b, 0, 1, storage->length), .kind = storage->kind};
}

// What a storage was, until the operation has succeeded.
typedef struct {
  const Builder *builder;
  Storage *storage;
  Expr *recipe;
  Buffer *buffer;
  Kind kind;
} Undo;

static void undo_if_failed(void *pointer) {
  Undo *undo = pointer;
  if (undo->builder->status) {
    storage_replace(undo->storage, undo->buffer);
    storage_set_kind(undo->storage, undo->kind);
    undo->storage->recipe = undo->recipe;
    pages_drop(undo->storage);
  } else {
    expr_release(undo->recipe);
    buffer_release(undo->buffer);
  }
  labels_release(undo->kind.labels);
  free(undo);
}

// Whether this is recorded, and every replay will find the storage as the last one left it.
static bool is_pinned_now(const Operation *o, const Storage *storage) { return o->call->recording && !storage->maker; }

static void refuse_new_kind(Operation *o, const Storage *storage) {
  REFUSE(o, "this cannot be recorded, since it gives the array %s; write such a value to it first",
         storage->kind.name == KIND_TEXT ? "new labels" : "finer dates, or its first gaps");
}

// Gives the storage the same values in another form, in new memory. Recipes that read the old form keep that.
static void restate(Operation *o, Storage *storage, Term values) {
  Builder *b = &o->builder;
  if (is_pinned_now(o, storage)) refuse_new_kind(o, storage);
  Undo *undo = b->status ? NULL : malloc(sizeof *undo);
  Buffer *buffer;
  if (!b->status) b->status = undo ? evaluate_to_buffer(&o->evaluator, values.expr, &buffer) : FAIL_HOST_MEMORY();
  if (b->status) {
    free(undo);
    return;
  }
  *undo = (Undo){b, storage, storage->recipe, storage->buffer, storage->kind};
  labels_retain(undo->kind.labels);
  storage->recipe = NULL;
  storage->buffer = buffer;
  storage_set_kind(storage, values.kind);
  pages_drop(storage);
  builder_hold(b, undo, undo_if_failed);
}

static Expr *admit_dates(Operation *o, Storage *storage, Kind *kind, Term value, bool whole) {
  value = date_from(o, value, kind->decimals, FOR_MOVING);
  if (storage->exposed && kind_dtype(value.kind, DTYPE_I64) != DTYPE_I64)
    REFUSE(o, "the host has these dates as whole seconds, so they cannot take fractions or gaps");
  if (value.kind.decimals > kind->decimals && !whole)
    restate(o, storage, date_from(o, read_storage(o, storage), value.kind.decimals, FOR_MOVING));
  kind->decimals = value.kind.decimals;
  kind->gaps = kind->gaps || value.kind.gaps;
  return value.expr;
}

static Expr *admit_text(Operation *o, Storage *storage, Kind *kind, Term value, bool whole) {
  if (whole && value.expr && !is_pinned_now(o, storage)) {
    *kind = value.kind;
    return value.expr;
  }
  bool may_add = value.expr ? value.kind.labels.dictionary != kind->labels.dictionary
                            : !labels_find(kind->labels, scalar_text(value.scalar));
  if (may_add && !o->call->recording && text_is_sparse(*kind, storage->length))
    restate(o, storage, text_compact(o, read_storage(o, storage)));
  Labels *labels = text_hold(o, labels_retain(storage->kind.labels));
  Expr *codes = text_translate(o, value, labels, true);
  if (labels) kind->labels = *labels;
  return codes;
}

Expr *kinds_admit(Operation *o, int column, Term value, bool whole) {
  Builder *b = &o->builder;
  Storage *storage = o->targets[column]->storage;
  Kind *kind = &o->kinds[column];
  // An empty list has no kind of its own, and a string may spell a date.
  bool is_untyped = value.expr ? value.expr->length == 0 && !value.kind.name && kind->name : kind->name == KIND_DATE;
  if (!is_untyped) operation_expect_target(o, column, term_kind(value), DTYPE_NONE, ANY_LENGTH);
  if (b->status || (is_untyped && value.expr)) return build_constant(b, storage->type, 0);
  if (kind->name == KIND_NUMBER) return typed_convert(b, value, storage->type);
  Expr *admitted = (kind->name == KIND_DATE ? admit_dates : admit_text)(o, storage, kind, value, whole);
  if (is_pinned_now(o, storage) && !kinds_are_same(*kind, storage->kind)) refuse_new_kind(o, storage);
  return admitted;
}
