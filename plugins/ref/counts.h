/* What REF counts when its ARCH has `count`, and the extension that hands it over. */
#ifndef TG_REF_COUNTS_H
#define TG_REF_COUNTS_H

#include <stdint.h>

/* A request is one instruction of one subgroup. */
typedef struct tg_ref_flow {
  uint64_t requests;
  uint64_t transactions; /* the aligned 32-byte sectors that each request touches */
  uint64_t bytes;        /* the distinct bytes that each request asks for */
} tg_ref_flow;

typedef struct tg_ref_counts {
  uint64_t groups; /* of the grids */
  /* What all of them would read, if in each dispatch they read as much as those that ran. */
  uint64_t projected_read_transactions;
  uint64_t groups_run; /* fewer with `sample=N`; all that follows is of these alone */
  tg_ref_flow global_reads;
  tg_ref_flow global_writes;
  uint64_t shared_requests;
  uint64_t bank_conflicts; /* the extra passes that they take */
  uint64_t worst_conflict; /* the most words that one pass wants of one bank; 1 is no conflict */
  uint64_t fragment_products;
} tg_ref_counts;

#define TG_REF_COUNTS_EXTENSION "ref.counts"

typedef struct tg_ref_counts_api {
  /* The sums over the process's dispatches since the last call. */
  void (*take)(tg_ref_counts* counts);
} tg_ref_counts_api;

#endif
