// The one thread that reads the host's memory: it takes commands, answers them, and decides what the grid does.
//
// No reply is ever lost. Each unfinished run holds a K2H slot in reserve for its last event, a command is taken
// only if two more are free, and periodic progress, which alone may be dropped, leaves those two.
#pragma once
#include "energy.cuh"
#include "ptx.cuh"
#include "sync.cuh"

class Coordinator {
    Ledger ledger;
    u64 commands_tail, events_head;
    u64 commands_head, events_tail, samples_tail, gate, parks, lease;  // the host's counters, as last seen
    u64 leased_at;
    u32 held_cmd;  // a command that is answered once the grid has done its part
    u64 held_id;
    bool unpublished;
    bool gate_seen;  // since the last command came: the host shuts the gate before it posts a paced run

public:
    // Called by the whole leading block, as is `park`.
    __device__ void unpark(const Setup& setup) {
        block_copy(&ledger, &setup.mailbox->ledger, 1);
        __syncthreads();
        if (threadIdx.x) return;
        ledger.exit = Exit::NOT_YET;
        commands_tail = peek(setup.mailbox->commands_tail);
        events_head = peek(setup.mailbox->events_head);
        lease = 0, leased_at = nanoseconds();
        commands_head = commands_tail, unpublished = false;
        look(setup);
    }

    __device__ void park(const Setup& setup) {
        for (u32 i = threadIdx.x; i < sizeof(Ledger) / sizeof(uint4); i += blockDim.x)
            ((uint4*)&setup.mailbox->ledger)[i] = ((uint4*)&ledger)[i];
    }

    // Commands come first, but only those seen at the last look, so that a stream of them cannot starve the steps.
    __device__ Order next_order(const Setup& setup) {
        for (;;) {
            Order order = {};
            while (!ledger.exit && commands_tail < commands_head && spare_slots() >= 2 && !is_work(order))
                take_command(setup, order);
            if (!is_work(order)) {
                heed_park(setup);
                order.exit = ledger.exit;
                if (!order.exit) plan_burst(setup, order);
            }
            order.step = ledger.step, order.now = ledger.now;
            publish(setup);
            if (is_work(order)) return order;
            if (!await_command(setup)) look(setup);
        }
    }

    // Account for an order that the grid has carried out.
    __device__ void settle(const Setup& setup, const Order& order, u32 now, Measurement measurement) {
        if (!order.steps) {
            const u32 progress = setup.track_energy ? Reply::ENERGY : Reply::PROGRESS;
            const u32 reply = order.rewire ? Reply::ACK : held_cmd == Cmd::TERMINATE ? Reply::TERMINATED : progress;
            answer(setup, reply, held_id, measurement);
            // A ring full of such commands could take minutes, so a park does not wait for the rest of them.
            const u64 seen = commands_head;
            if (commands_tail < seen) look(setup), heed_park(setup);
            commands_head = seen;
            return;
        }
        ledger.step += order.steps, ledger.now = now;
        unpublished = true;
        look(setup);
        if (ledger.step % setup.progress_interval == 0 && spare_slots() > 2)
            emit(setup, Reply::PROGRESS, 0, measurement);
        if (ledger.step == ledger.runs[ledger.first_run].end) end_run(setup, Reply::COMPLETED, measurement);
    }

private:
    __device__ static bool is_work(const Order& order) {
        return order.steps || order.measure || order.rewire || order.exit;
    }

    __device__ u32 spare_slots() const { return SLOTS - u32(events_head - events_tail) - ledger.run_count; }

    __device__ void look(const Setup& setup) {
        Mailbox& mailbox = *setup.mailbox;
        const u64 events = peek(mailbox.events_tail), samples = peek(mailbox.samples_tail);
        const u64 parks_now = peek(mailbox.parks), lease_now = peek(mailbox.lease);
        const u64 seen = commands_head;
        gate = peek(mailbox.gate);
        commands_head = acquire(mailbox.commands_head);
        gate_seen = commands_head == seen;
        events_tail = events, samples_tail = samples, parks = parks_now;
        if (lease_now != lease) lease = lease_now, leased_at = nanoseconds();
    }

    __device__ void heed_park(const Setup& setup) {
        if (!ledger.exit && parks != setup.parks) ledger.exit = Exit::PARKED;
        if (!ledger.exit && nanoseconds() - leased_at > setup.lease_ns) ledger.exit = Exit::LEASE_LAPSED;
    }

    // Watch the one counter for a few turns, which is quicker than a whole look. The others can wait that long.
    __device__ bool await_command(const Setup& setup) {
        doze(setup.idle_sleep_ns);
        if (setup.idle_sleep_ns || spare_slots() < SLOTS / 4) return false;
        for (u32 turn = 0; turn < 8; turn++)
            if (const u64 head = acquire(setup.mailbox->commands_head); head != commands_head) {
                commands_head = head;
                gate_seen = false;
                return true;
            }
        return false;
    }

    // `step` goes out with the rest, and no reader relies on their order: events carry their own step.
    __device__ void publish(const Setup& setup) {
        if (!unpublished) return;
        Mailbox& mailbox = *setup.mailbox;
        release_fence();
        poke(mailbox.events_head, events_head);
        poke(mailbox.step, ledger.step);
        poke(mailbox.runnable, ledger.paused ? 0 : ledger.end - ledger.step);
        poke(mailbox.commands_tail, commands_tail);
        unpublished = false;
    }

    __device__ static void doze(u64 duration) {
        constexpr u64 LONGEST_NAP = 500'000;
        for (; duration; duration -= min(duration, LONGEST_NAP)) __nanosleep(min(duration, LONGEST_NAP));
    }

    __device__ void emit(const Setup& setup, u32 type, u64 cmd_id, Measurement measured, u32 fault = Fault::NONE) {
        const u32 flags = (ledger.paused ? Flag::PAUSED : 0u) | (ledger.exit ? Flag::ENDING : 0u);
        setup.mailbox->events[events_head++ % SLOTS] = {
            type, flags, cmd_id, ledger.step, ledger.end - ledger.step, measured.energy, fault, measured.squares};
        unpublished = true;
    }

    __device__ void answer(const Setup& setup, u32 type, u64 cmd_id, Measurement measured, u32 fault = Fault::NONE) {
        emit(setup, type, cmd_id, measured, fault);
        commands_tail++;
    }

    __device__ void end_run(const Setup& setup, u32 type, Measurement measured) {
        emit(setup, type, ledger.runs[ledger.first_run].cmd_id, measured);
        ledger.first_run = (ledger.first_run + 1) % MAX_RUNS;
        ledger.run_count--;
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
                ledger.paused = true;
                break;
            case Cmd::RESUME:
                ledger.paused = false;
                break;
            case Cmd::TERMINATE:
                ledger.exit = Exit::TERMINATED, order.measure = true;
                [[fallthrough]];
            case Cmd::CANCEL:
                while (ledger.run_count) end_run(setup, Reply::CANCELLED, UNMEASURED);
                ledger.end = ledger.step;
                break;
            case Cmd::INJECT_IMPULSE:
                fault = inject(setup, command);
                break;
            case Cmd::SET_SOURCE:
                order.rewire = true, order.started = command.value;
                break;
            case Cmd::UPDATE_TABLES:
                order.rewire = true, order.started = MAX_VOICES;  // none starts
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
            answer(setup, fault ? Reply::ERROR : Reply::ACK, command.cmd_id, UNMEASURED, fault);
    }

    __device__ u32 queue_run(const Command& command) {
        if (ledger.run_count == MAX_RUNS) return Fault::TOO_MANY_RUNS;
        if (command.value == 0 || command.value > MAX_STEP - ledger.end) return Fault::BAD_STEP_COUNT;
        ledger.end += command.value;
        ledger.runs[(ledger.first_run + ledger.run_count++) % MAX_RUNS] = {command.cmd_id, ledger.end};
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
            float* field = (float*)setup.fields[ledger.now ^ age];
#pragma unroll
            for (u32 corner = 0; corner < CORNERS; corner++)
                if (command.amounts[corner] != 0) field[cell(corner)] += command.amounts[corner];
        }
        return Fault::NONE;
    }

    // A burst stops at a run's end, at a progress step, at the gate, and where the sample ring is full.
    __device__ void plan_burst(const Setup& setup, Order& order) {
        if (ledger.paused || !ledger.run_count) return;
        if (!gate_seen) gate = peek(setup.mailbox->gate), gate_seen = true;
        const u64 report = (ledger.step / setup.progress_interval + 1) * setup.progress_interval;
        const u64 landmark = min(report, ledger.runs[ledger.first_run].end);
        u64 last = min(min(landmark, ledger.step + setup.burst), max(gate, ledger.step));
        if (setup.receivers) last = min(last, samples_tail + setup.sample_slots);
        order.steps = last - ledger.step;
        order.measure = last == landmark;
    }
};
