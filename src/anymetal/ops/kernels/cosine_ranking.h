// A query's best k rows so far, in order, in device memory. A group of THREADS merges batches into them.
#pragma once
#include <metal_stdlib>
using namespace metal;

constant constexpr uint BATCH = THREADS == 1 ? 128 : 512;

struct Hit {
    float score;
    int id;
};

inline bool beats(Hit a, Hit b) { return (a.score > b.score) | ((a.score == b.score) & (a.id < b.id)); }

inline void wait_for_group() {
    if (THREADS > 1) threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);
}

struct Ranking {
    device float* scores;
    device long* ids;
    uint k;
    Hit operator[](uint place) const { return {scores[place], int(ids[place])}; }
    void put(uint place, Hit hit) const {
        if (place < k) scores[place] = hit.score, ids[place] = hit.id;
    }
};

struct Batch {
    Hit hits[BATCH], sorted[BATCH];
    uint places[BATCH];  // in the ranking, of the sorted hits
};

template <class Sorted> inline uint count_better(Sorted sorted, uint count, Hit hit) {
    uint low = 0, high = count;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (beats(sorted[middle], hit)) low = middle + 1;
        else high = middle;
    }
    return low;
}

// The batch has `count` hits, at least one, whose ids differ from each other and from the ranking's.
inline void merge(Ranking ranking, threadgroup Batch& batch, uint count, uint t) {
    for (uint i = t; i < count; i += THREADS) {
        Hit hit = batch.hits[i];
        uint rank = 0;
        for (uint other = 0; other < count; other++) rank += beats(batch.hits[other], hit);
        if (rank >= ranking.k) continue;
        batch.sorted[rank] = hit;
        batch.places[rank] = rank + count_better(ranking, ranking.k, hit);
    }
    wait_for_group();
    count = min(count, ranking.k);

    // Old hits only move back, so going from the end overwrites none that is still to be read.
    int first_moved = batch.places[0];
    for (int end = ranking.k; end > first_moved; end -= THREADS) {
        int place = end - 1 - int(t);
        Hit hit = {};
        if (place >= first_moved) hit = ranking[place];
        wait_for_group();
        if (place >= first_moved) ranking.put(place + count_better(&batch.sorted[0], count, hit), hit);
    }
    for (uint i = t; i < count; i += THREADS) ranking.put(batch.places[i], batch.sorted[i]);
    wait_for_group();
}
