// A whole sort of rows that fit a block, which takes as many as it can. A thread sorts ITEMS words by a network, and
// runs are then merged in pairs. That is stable because words that are equal stand for the same bits.
#include "partition.cuh"

// An odd number of ITEMS keeps the threads on different banks. The network has all but the last.
enum { LEVELS = 4, NETWORK = 1 << LEVELS, INDEX_BITS = 16, INDICES = 1 << INDEX_BITS };

// ---- Words: a key's ordered bits, and then, if INDEXED, its index in the tile ----

#if WORD_SIZE == 12
typedef struct {
  u32 index, low, high;
} Word;

DEVICE Word join(Key key, u32 index) {
  Word word = {index, (u32)key, (u32)(key >> 32)};
  return word;
}

DEVICE Key key_of(Word word) { return (Key)word.high << 32 | word.low; }
DEVICE u32 index_of(Word word) { return word.index; }
DEVICE bool precedes(Word a, Word b) {
  return (key_of(a) < key_of(b)) | ((key_of(a) == key_of(b)) & (a.index < b.index));
}
#elif WORD_SIZE == 8
// As a u64, its least and greatest would each take a comparison.
typedef uint2 Word;

DEVICE u64 bits_of(Word word) { return (u64)word.y << 32 | word.x; }
DEVICE Word join(Key key, u32 index) {
  return INDEXED ? make_uint2(index, (u32)key) : make_uint2((u32)key, (u32)((u64)key >> 32));
}
DEVICE Key key_of(Word word) { return INDEXED ? word.y : (Key)bits_of(word); }
DEVICE u32 index_of(Word word) { return word.x; }
DEVICE bool precedes(Word a, Word b) { return bits_of(a) < bits_of(b); }
#else
typedef u32 Word;

DEVICE Word join(Key key, u32 index) { return INDEXED ? (u32)key << INDEX_BITS | index : key; }
DEVICE Key key_of(Word word) { return (Key)(INDEXED ? word >> INDEX_BITS : word); }
DEVICE u32 index_of(Word word) { return word % INDICES; }
DEVICE bool precedes(Word a, Word b) { return a < b; }
#endif

// Floats that are equal but differ need an index even so. The codes of the NaNs leave room to add it to these alone.
DEVICE Word encode(Key bits, u32 index, const KeyBits *order) {
  Key key = ordered_bits(bits, order), zero = (Key)order->flipped;
  if (INDEXED || !order->infinity) return join(key, index);
  return join(key + (key > zero ? INDICES : 0) + (key == zero || key == (Key)order->nan ? index : 0), 0);
}

DEVICE Key decode(Word word, const Key *given, const KeyBits *order) {
  Key key = key_of(word), zero = (Key)order->flipped, nan = (Key)order->nan;
  if (!order->infinity) return key ^ zero;
  if (INDEXED) return key == zero || key == nan ? given[index_of(word)] : plain_bits(key, order);
  Key index = min((Key)(key - zero), (Key)(key - INDICES - nan));
  return index < INDICES ? given[index] : plain_bits(key - (key > zero ? INDICES : 0), order);
}

// ---- In a thread ----

DEVICE void put_in_order(Word *own, int low, int high) {
  Word a = own[low], b = own[high];
  bool swaps = precedes(b, a);
  own[low] = swaps ? b : a;
  own[high] = swaps ? a : b;
}

// Batcher's odd-even merges, until they have made runs of that length.
DEVICE void sort_own(Word *own, int run) {
  UNROLL
  for (int level = 0; level < LEVELS; level++) {
    if (run <= 1 << level) return;
    UNROLL
    for (int step = level; step >= 0; step--) {
      UNROLL
      for (int i = 0; i < NETWORK; i++)
        if ((i >> step & 1) == (step < level) && (i ^ (i + (1 << step))) >> level < 2)
          put_in_order(own, i, i + (1 << step));
    }
  }
  if (run <= NETWORK) return;
  UNROLL
  for (int i = NETWORK; i > 0; i--) put_in_order(own, i - 1, i);
}

// Of words that fall and then rise.
DEVICE void merge_own(Word *own) {
  UNROLL
  for (int step = LEVELS; step >= 0; step--) {
    UNROLL
    for (int i = 0; i < ITEMS; i++)
      if (!(i >> step & 1) && i + (1 << step) < ITEMS) put_in_order(own, i, i + (1 << step));
  }
}

// ---- In a block ----

// How many of the first `taken` words of the merged runs come from the first.
DEVICE int find_split(const Word *first, int first_length, int second_length, int taken) {
  const Word *opposite = first + first_length + taken - 1;
  int low = max(taken - second_length, 0), high = min(taken, first_length);
  while (low < high) {
    int middle = (low + high) >> 1;
    if (precedes(opposite[-middle], first[middle]))
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

// Of runs that `span` threads hold. This thread is the `member`th of a row's `team`, which is 0 if it has no row.
DEVICE void merge_runs(Word *own, const Word *words, int *splits, int member, int team, int span) {
  int earlier = member & (2 * span - 1), left = team - (member - earlier), taken = earlier * ITEMS;
  int first_length = min(left, span) * ITEMS, second_length = min(left, 2 * span) * ITEMS - first_length;
  const Word *first = words + (THREAD - earlier) * ITEMS;
  bool merges = left > span;
  int end = splits[THREAD] = merges ? find_split(first, first_length, second_length, taken + ITEMS) : 0;
  __syncthreads();
  if (!merges) return;
  int seconds = ITEMS - end + (earlier ? splits[THREAD - 1] : 0);
  const Word *rising = first + end - ITEMS, *falling = first + first_length + taken + ITEMS - 1 - end;
  UNROLL
  for (int i = ITEMS - 1; i >= 0; i--) {
    if (i < seconds) rising = falling - 2 * i;
    own[i] = rising[i];
  }
  merge_own(own);
}

DEVICE void store_own(Word *words, const Word *own) {
  UNROLL
  for (int i = 0; i < ITEMS; i++) words[THREAD * ITEMS + i] = own[i];
  __syncthreads();
}

DEVICE int row_at(const RowsLaunch *launch, int index) { return (int)((u64)(u32)index * launch->reciprocal >> 32); }

DEVICE int slot_of(const RowsLaunch *launch, int index) {
  int row = row_at(launch, index);
  return index + row * launch->padding + (row >> launch->sharing_bits);
}

DEVICE void write_payload(const RowsLaunch *launch, i64 first, int place, u32 index) {
  int size = launch->payload_size;
  u64 payload = launch->restarts ? index + 1 - row_at(launch, place) * launch->width : first + index;
  if (launch->payloads) payload = read_element((const char *)launch->payloads + payload * size, size == 4 ? 4 : 8);
  write_element((char *)launch->moved_payloads + (first + place) * size, size == 4 ? 4 : 8, payload);
}

extern "C" __global__ void __launch_bounds__(THREADS, 1) run(const RowsLaunch launch) {
  int threads = (int)blockDim.x;
  Word *words = (Word *)shared_memory(), own[ITEMS];
  int *splits = (int *)(words + threads * ITEMS);
  i64 first = (i64)blockIdx.x * launch.tile;
  int count = (int)min(launch.length - first, (i64)launch.tile);
  const Key *given = (const Key *)launch.keys + first;

  Key keys[ITEMS];
  UNROLL
  for (int i = 0; i < ITEMS; i++) keys[i] = given[min(THREAD + i * threads, count - 1)];
  UNROLL
  for (int i = 0; i < ITEMS; i++) own[i] = join((Key)~0ULL, INDICES - 1);
  store_own(words, own);
  UNROLL
  for (int i = 0, index = THREAD; i < ITEMS; i++, index += threads)
    if (index < count) words[slot_of(&launch, index)] = encode(keys[i], index, &launch.order);
  __syncthreads();

  UNROLL
  for (int i = 0; i < ITEMS; i++) own[i] = words[THREAD * ITEMS + i];
  sort_own(own, launch.width);
  int member = THREAD % launch.team, team = THREAD - member + launch.team <= threads ? launch.team : 0;
  ROLLED
  for (int span = 1;; span *= 2) {
    store_own(words, own);
    if (span >= launch.team) break;
    merge_runs(own, words, splits, member, team, span);
    __syncthreads();
  }

  _Pragma("unroll 4") for (int place = THREAD; place < count; place += threads) {
    Word word = words[slot_of(&launch, place)];
    if (!INDEXED || launch.moved_keys) ((Key *)launch.moved_keys)[first + place] = decode(word, given, &launch.order);
    if (INDEXED && launch.moved_payloads) write_payload(&launch, first, place, index_of(word));
  }
}
