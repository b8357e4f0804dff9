// One receiver of one box, and the scratch memory in which a block makes its samples.
//
// Every stage is a loop that the block's threads share, and ends with a barrier.
#pragma once

#define EACH(index, count) for (u32 index = threadIdx.x; index < (count); index += blockDim.x)

__device__ inline float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__device__ inline float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
__device__ inline float2 operator*(float2 a, float factor) { return {a.x * factor, a.y * factor}; }
__device__ inline float2 operator*(float2 a, float2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
__device__ inline float power_of(float2 a) { return a.x * a.x + a.y * a.y; }

// Returns exp(2πj turns).
__device__ inline float2 phasor(float turns) {
    float2 result;
    sincospif(2 * turns, &result.y, &result.x);
    return result;
}

// Returns what a table with a row for each level holds at a tone.
template <typename T>
__device__ inline T blend(const T* table, u32 stride, Tone tone) {
    return table[tone.level * stride] * (1 - tone.rise) + table[(tone.level + 1) * stride] * tone.rise;
}

struct Channel {
    const BoxJob& job;
    const Plan& plan;
    const Box& box;
    const Microphone& microphone;
    u32 room;
    const float* energy;  // (bands, bins)
    char* scratch;

    __device__ Channel(const BoxJob& job, const Plan& plan, u32 channel, u32 slot)
        : job(job),
          plan(plan),
          box(job.rooms[channel / job.receivers]),
          microphone(job.microphones[channel]),
          room(channel / job.receivers),
          energy(job.energy + u64(slot) * job.bands * job.bins),
          scratch(plan.scratch + blockIdx.x * plan.scratch_bytes) {}

    // Returns the array at one of the offsets in `plan.parts`.
    template <typename T>
    __device__ T* part(u32 offset) const {
        return reinterpret_cast<T*>(scratch + offset);
    }
};
