// The variant for grids that fit the card's shared memory: a block keeps its tile there for a whole burst, and
// trades faces with its six neighbours, kernel to kernel (K2K).
//
// Faces travel in letters: three cells and the number of their step, stored and loaded whole. A letter thus proves
// itself fresh, and a step needs neither a fence nor a grid barrier. Two sets of letter boxes are enough, since a
// block cannot send step n + 2 before its neighbour has sent n + 1, and so has read n.
//
// `routes.py` lays the tile out, with a rim of ghost cells, and says which cells each letter carries.
#pragma once
#include "taps.cuh"

// The letters that one thread sends and receives. A face that it sends through is one that it receives through.
class Courier {
    static constexpr u32 NOBODY = ~0u;
    Route routes[LETTERS];
    u32 addressee[LETTERS];  // a box, counted through all blocks' boxes

public:
    __device__ __forceinline__ Courier(const Tiling& tiling, const u32 (&place)[3]) {
#pragma unroll
        for (u32 i = 0; i < LETTERS; i++) {
            const u32 letter = i * blockDim.x + threadIdx.x;
            routes[i] = letter < tiling.letters ? tiling.routes[letter] : Route{};
            const u32 axis = routes[i].face / 2, up = routes[i].face % 2;
            const u32 at = axis == 0 ? place[0] : axis == 1 ? place[1] : place[2];
            const u32 stride = axis == 0 ? tiling.tiles[1] * tiling.tiles[2] : axis == 1 ? tiling.tiles[2] : 1;
            const bool wanted = letter < tiling.letters && (up ? at + 1 < tiling.tiles[axis] : at > 0);
            const u32 neighbour = up ? blockIdx.x + stride : blockIdx.x - stride;
            addressee[i] = wanted ? neighbour * tiling.letters + routes[i].box : NOBODY;
        }
    }

    // Send the tile's faces, and fill its ghosts from the neighbours' of the same step.
    __device__ __forceinline__ void trade(const Tiling& tiling, u32* tile, u32 stamp) const {
        uint4* boxes = tiling.boxes + stamp % 2 * gridDim.x * tiling.letters;
        const uint4* own_boxes = boxes + (blockIdx.x * tiling.letters + threadIdx.x);
        uint4 letters[LETTERS];
#pragma unroll
        for (u32 i = 0; i < LETTERS; i++) {
            const u16* cells = routes[i].cells;
            letters[i] = make_uint4(tile[cells[0]], tile[cells[1]], tile[cells[2]], stamp);
        }
#pragma unroll
        for (u32 i = 0; i < LETTERS; i++)
            if (addressee[i] != NOBODY) store_whole(boxes + addressee[i], letters[i]), letters[i].w = ~stamp;
        for (bool waiting = true; waiting;) {
#pragma unroll
            for (u32 i = 0; i < LETTERS; i++)
                if (letters[i].w != stamp) letters[i] = load_whole(own_boxes + i * blockDim.x);
            waiting = false;
#pragma unroll
            for (u32 i = 0; i < LETTERS; i++) waiting |= letters[i].w != stamp;
        }
#pragma unroll
        for (u32 i = 0; i < LETTERS; i++)
            if (addressee[i] != NOBODY) {
                const u16* ghosts = routes[i].ghosts;
                tile[ghosts[0]] = letters[i].x, tile[ghosts[1]] = letters[i].y, tile[ghosts[2]] = letters[i].z;
            }
    }
};

// Where a quad stands in the tables of `taps.cuh`, looked up once a burst.
struct Slots {
    u16 heard, driven;
};

// Take `steps` steps from `fields[now]`, and return the new `now`. The caller's barrier follows the last.
__device__ __forceinline__ u32 advance(const Setup& setup, const Tiling& tiling, u32 now, u64 first_step, u32 steps) {
    extern __shared__ float4 shared[];
    const u32 pitch = tiling.pitch, sheet = pitch * (tiling.tile[1] + 2), volume = sheet * (tiling.tile[0] + 2);
    const Rule* rules = in_register(wall_rules);
    float4 *field = in_register(shared), *other = field + volume;
    u32* codes = (u32*)(other + volume) + threadIdx.x;
    Slots* slots = (Slots*)(codes + tiling.run * blockDim.x);

    // A thread steps a column of quads through up to `tiling.run` planes.
    const u32 place[3] = {blockIdx.x / (tiling.tiles[2] * tiling.tiles[1]),
                          blockIdx.x / tiling.tiles[2] % tiling.tiles[1], blockIdx.x % tiling.tiles[2]};
    const u32 tile_x = threadIdx.x % tiling.tile[2], tile_y = threadIdx.x / tiling.tile[2] % tiling.tile[1];
    const u32 tile_z = threadIdx.x / (tiling.tile[2] * tiling.tile[1]) * tiling.run;
    const u32 x = place[2] * tiling.tile[2] + tile_x, y = place[1] * tiling.tile[1] + tile_y;
    const u32 z = place[0] * tiling.tile[0] + tile_z;
    const bool inside = x < setup.quads && y < setup.rows && z < setup.planes && tile_z < tiling.tile[0];
    const u32 run = inside ? min(tiling.run, min(tiling.tile[0] - tile_z, setup.planes - z)) : 0;
    const u32 plane = setup.rows * setup.quads, first_quad = z * plane + y * setup.quads + x;
    const u32 first = (tile_z + 1) * sheet + (tile_y + 1) * pitch + tile_x;

    const Courier courier(tiling, place);
    for (u32 k = 0; k < run; k++) {
        const u32 quad = first_quad + k * plane, code = codes[k * blockDim.x] = setup.codes[quad];
        field[first + k * sheet] = setup.fields[now][quad];
        other[first + k * sheet] = setup.fields[now ^ 1][quad];
        if (code & HEARD) slots[k * blockDim.x].heard = find_heard(setup, quad);
        if (code & DRIVEN) slots[k * blockDim.x].driven = find_driven(setup, quad);
    }

    for (u32 tick = 0; tick < steps; tick++) {
        __syncthreads();
        courier.trade(tiling, (u32*)field, u32(first_step) + tick + 1);  // a stamp that no new box holds
        __syncthreads();

        if (run) {
            float4 below = field[first - sheet], u = field[first];
#pragma unroll 1
            for (u32 k = 0, i = first; k < run; k++, i += sheet) {
                const u32 code = codes[k * blockDim.x];
                const Around around = {field[i - 1].w,   field[i + 1].x, field[i - pitch],
                                       field[i + pitch], below,          field[i + sheet]};
                Step step = {u, other[i], around};
                step.as_air(setup.air);
                step.mend_walls(rules, code);
                float4 next = step.result();
                if (__builtin_expect(code & (DRIVEN | HEARD), 0)) {
                    const Slots slot = slots[k * blockDim.x];
                    if (code & HEARD) record(setup, slot.heard, tick, u);
                    if (code & DRIVEN) next = drive(setup, slot.driven, tick, next);
                }
                other[i] = next;
                below = u, u = around.above;
            }
        }
        float4* const stepped = other;
        other = field, field = stepped;
    }

    for (u32 k = 0; k < run; k++) {
        setup.fields[now][first_quad + k * plane] = field[first + k * sheet];
        setup.fields[now ^ 1][first_quad + k * plane] = other[first + k * sheet];
    }
    return now;
}
