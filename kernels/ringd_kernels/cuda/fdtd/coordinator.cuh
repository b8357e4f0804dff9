// The coordinator is the one thread that reads the rings. It takes commands, replies to them, and decides what the grid
// does next.
//
// No reply is ever lost. Each unfinished run reserves an event slot for its last event. A command is taken only if two
// more slots are free. Periodic progress leaves those two free, and is the only event that may be dropped.
#pragma once
#include "energy.cuh"
#include "ptx.cuh"
#include "sync.cuh"

class Coordinator {
    RunState state;
    u64 commands_tail, events_head;
    u64 commands_head, events_tail, samples_tail, step_limit, parks, lease;  // the host's counters, as last seen
    u64 leased_at, halo_messages;
    u32 held_cmd;  // a command whose reply waits until the grid has done its part
    u64 held_id;
    bool unpublished;
    bool step_limit_seen;  // read since the last command, as the host lowers it before a paced run

public:
    // Load the run state from the mailbox. The whole leading block calls this, and `park` too.
    __device__ void unpark(const Setup& setup) {
        block_copy(&state, &setup.mailbox->run_state, 1);
        __syncthreads();
        if (threadIdx.x) return;
        state.exit = Exit::NOT_YET;
        commands_tail = load_relaxed(setup.mailbox->commands_tail);
        events_head = load_relaxed(setup.mailbox->events_head);
        halo_messages = load_relaxed(setup.mailbox->halo_messages);
        lease = 0, leased_at = nanoseconds();
        commands_head = commands_tail, unpublished = false;
        read_counters(setup);
    }

    __device__ void park(const Setup& setup) {
        for (u32 i = threadIdx.x; i < sizeof(RunState) / sizeof(uint4); i += blockDim.x)
            ((uint4*)&setup.mailbox->run_state)[i] = ((uint4*)&state)[i];
    }

    // Execute commands until there is work for the grid, and return that work. Only the commands seen at the last read
    // of the counters come before steps, so a stream of commands cannot starve the steps.
    __device__ Order next_order(const Setup& setup) {
        for (;;) {
            Order order = {};
            while (!state.exit && commands_tail < commands_head && spare_slots() >= 2 && !is_work(order))
                take_command(setup, order);
            if (!is_work(order)) {
                check_park(setup);
                order.exit = state.exit;
                if (!order.exit) plan_burst(setup, order);
            }
            order.step = state.step, order.now = state.now;
            publish(setup);
            if (is_work(order)) return order;
            if (!await_command(setup)) read_counters(setup);
        }
    }

    // Count the packets of an order's halo exchanges. A burst exchanges at its first step, and then every `halo` steps.
    __device__ void count_halo_messages(const Setup& setup, const Tiling& tiling, const Order& order) {
        if (!tiling.messages || !order.steps) return;
        halo_messages += u64(tiling.messages) * ((order.steps + tiling.halo - 1) / tiling.halo);
        store_relaxed(setup.mailbox->halo_messages, halo_messages);
    }

    // Update the run state and send the events for an order that the grid has carried out.
    __device__ void finish_order(const Setup& setup, const Order& order, u32 now, Measurement measurement) {
        if (!order.steps) {
            const u32 progress = setup.track_energy ? Reply::ENERGY : Reply::PROGRESS;
            const u32 reply = order.load_sources           ? Reply::ACK
                              : held_cmd == Cmd::TERMINATE ? Reply::TERMINATED
                                                           : progress;
            send_reply(setup, reply, held_id, measurement);
            // A ring full of such commands could take minutes, so a park does not wait for the rest of them.
            const u64 seen = commands_head;
            if (commands_tail < seen) read_counters(setup), check_park(setup);
            commands_head = seen;
            return;
        }
        state.step += order.steps, state.now = now;
        unpublished = true;
        read_counters(setup);
        if (state.step % setup.progress_interval == 0 && spare_slots() > 2)
            emit(setup, Reply::PROGRESS, 0, measurement);
        if (state.step == state.runs[state.first_run].end) end_run(setup, Reply::COMPLETED, measurement);
    }

private:
    __device__ static bool is_work(const Order& order) {
        return order.steps || order.measure || order.load_sources || order.exit;
    }

    __device__ u32 spare_slots() const { return SLOTS - u32(events_head - events_tail) - state.run_count; }

    __device__ void read_counters(const Setup& setup) {
        Mailbox& mailbox = *setup.mailbox;
        const u64 events = load_relaxed(mailbox.events_tail), samples = load_relaxed(mailbox.samples_tail);
        const u64 parks_now = load_relaxed(mailbox.parks), lease_now = load_relaxed(mailbox.lease);
        const u64 seen = commands_head;
        step_limit = load_relaxed(mailbox.step_limit);
        commands_head = acquire(mailbox.commands_head);
        step_limit_seen = commands_head == seen;
        events_tail = events, samples_tail = samples, parks = parks_now;
        if (lease_now != lease) lease = lease_now, leased_at = nanoseconds();
    }

    __device__ void check_park(const Setup& setup) {
        if (!state.exit && parks != setup.parks) state.exit = Exit::PARKED;
        if (!state.exit && nanoseconds() - leased_at > setup.lease_ns) state.exit = Exit::LEASE_LAPSED;
    }

    // Poll only the command ring's head a few times, which is quicker than reading all the counters.
    __device__ bool await_command(const Setup& setup) {
        sleep_for(setup.idle_sleep_ns);
        if (setup.idle_sleep_ns || spare_slots() < SLOTS / 4) return false;
        for (u32 attempt = 0; attempt < 8; attempt++)
            if (const u64 head = acquire(setup.mailbox->commands_head); head != commands_head) {
                commands_head = head;
                step_limit_seen = false;
                return true;
            }
        return false;
    }

    // Write the kernel's counters to the host. No reader relies on their order, since events carry their own step.
    __device__ void publish(const Setup& setup) {
        if (!unpublished) return;
        Mailbox& mailbox = *setup.mailbox;
        release_fence();
        store_relaxed(mailbox.events_head, events_head);
        store_relaxed(mailbox.step, state.step);
        store_relaxed(mailbox.runnable, state.paused ? 0 : state.end - state.step);
        store_relaxed(mailbox.commands_tail, commands_tail);
        unpublished = false;
    }

    __device__ static void sleep_for(u64 duration) {
        constexpr u64 LONGEST_SLEEP = 500'000;
        for (; duration; duration -= min(duration, LONGEST_SLEEP)) __nanosleep(min(duration, LONGEST_SLEEP));
    }

    __device__ void emit(const Setup& setup, u32 type, u64 cmd_id, Measurement measured, u32 fault = Fault::NONE) {
        const u32 flags = (state.paused ? Flag::PAUSED : 0u) | (state.exit ? Flag::ENDING : 0u);
        setup.mailbox->events[events_head++ % SLOTS] = {
            type, flags, cmd_id, state.step, state.end - state.step, measured.energy, fault, measured.squares};
        unpublished = true;
    }

    __device__ void send_reply(const Setup& setup, u32 type, u64 cmd_id, Measurement measured,
                               u32 fault = Fault::NONE) {
        emit(setup, type, cmd_id, measured, fault);
        commands_tail++;
    }

    __device__ void end_run(const Setup& setup, u32 type, Measurement measured) {
        emit(setup, type, state.runs[state.first_run].cmd_id, measured);
        state.first_run = (state.first_run + 1) % MAX_RUNS;
        state.run_count--;
    }

    // Each 16 bytes are a read over PCIe, so only those that the command uses are fetched.
    __device__ static Command read_command(const Command& slot) {
        uint4 parts[sizeof(Command) / sizeof(uint4)] = {__ldcv((const uint4*)&slot)};
        const u32 cmd = parts[0].x;
        const int used = cmd == Cmd::INJECT_IMPULSE ? 4 : cmd == Cmd::RUN_STEPS || cmd == Cmd::SET_SOURCE ? 2 : 1;
#pragma unroll
        for (int i = 1; i < 4; i++)
            if (i < used) parts[i] = __ldcv((const uint4*)&slot + i);
        Command command;
        memcpy(&command, parts, sizeof command);
        return command;
    }

    __device__ void take_command(const Setup& setup, Order& order) {
        const Command command = read_command(setup.mailbox->commands[commands_tail % SLOTS]);
        u32 fault = Fault::NONE;
        switch (command.cmd) {
            case Cmd::NOP:
                break;
            case Cmd::RUN_STEPS:
                fault = queue_run(command);
                break;
            case Cmd::PAUSE:
                state.paused = true;
                break;
            case Cmd::RESUME:
                state.paused = false;
                break;
            case Cmd::TERMINATE:
                state.exit = Exit::TERMINATED, order.measure = true;
                [[fallthrough]];
            case Cmd::CANCEL:
                while (state.run_count) end_run(setup, Reply::CANCELLED, UNMEASURED);
                state.end = state.step;
                break;
            case Cmd::INJECT_IMPULSE:
                fault = inject(setup, command);
                break;
            case Cmd::SET_SOURCE:
                order.load_sources = true, order.started = command.value;
                break;
            case Cmd::UPDATE_TABLES:
                order.load_sources = true, order.started = MAX_EMITTERS;  // no emitter starts
                break;
            case Cmd::GET_PROGRESS:
                order.measure = true;
                break;
            default:
                fault = Fault::UNKNOWN_COMMAND;
        }
        if (is_work(order))
            held_cmd = command.cmd, held_id = command.cmd_id;
        else
            send_reply(setup, fault ? Reply::ERROR : Reply::ACK, command.cmd_id, UNMEASURED, fault);
    }

    __device__ u32 queue_run(const Command& command) {
        if (state.run_count == MAX_RUNS) return Fault::TOO_MANY_RUNS;
        if (command.value == 0 || command.value > MAX_STEP - state.end) return Fault::BAD_STEP_COUNT;
        state.end += command.value;
        state.runs[(state.first_run + state.run_count++) % MAX_RUNS] = {command.cmd_id, state.end};
        return Fault::NONE;
    }

    __device__ u32 inject(const Setup& setup, const Command& command) {
        const u64 row = 4ull * setup.quads, plane = row * setup.rows, cells = plane * setup.planes;
        const auto cell = [&](u32 corner) {
            return command.value + (corner >> 2) * plane + (corner >> 1 & 1) * row + (corner & 1);
        };
        if (command.value >= cells) return Fault::OUTSIDE_GRID;
#pragma unroll
        for (u32 corner = 0; corner < CORNERS; corner++)
            if (command.amounts[corner] != 0 && cell(corner) >= cells) return Fault::OUTSIDE_GRID;
        for (u32 age = 0; age < (command.flags & Flag::KICK ? 1 : 2); age++) {
            float* field = (float*)setup.fields[state.now ^ age];
#pragma unroll
            for (u32 corner = 0; corner < CORNERS; corner++)
                if (command.amounts[corner] != 0) field[cell(corner)] += command.amounts[corner];
        }
        return Fault::NONE;
    }

    // Choose the next burst. It stops at a run's end, at a progress step, at the step limit, or when the sample ring is
    // full.
    __device__ void plan_burst(const Setup& setup, Order& order) {
        if (state.paused || !state.run_count) return;
        if (!step_limit_seen) step_limit = load_relaxed(setup.mailbox->step_limit), step_limit_seen = true;
        const u64 report = (state.step / setup.progress_interval + 1) * setup.progress_interval;
        const u64 measure_at = min(report, state.runs[state.first_run].end);
        u64 last = min(min(measure_at, state.step + setup.burst), max(step_limit, state.step));
        if (setup.receivers) last = min(last, samples_tail + setup.sample_slots);
        order.steps = last - state.step;
        order.measure = last == measure_at;
    }
};
