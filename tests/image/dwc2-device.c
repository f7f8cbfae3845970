/*
 * The Raspberry Pi's USB controller, Synopsys' DWC2 2.80a, as a device with buffer DMA.
 *
 * The host is a program on a character device. It sends lines:
 *
 *   reset high|full   reset the bus, and forget all packets and polls
 *   suspend, resume
 *   setup HEX         begin a control transfer, and forget the last one
 *   out EP HEX        offer a packet, after those already offered to EP
 *   in EP COUNT       poll EP until it has given COUNT packets
 *   gated misses|sees what becomes of a reset while the PHY's clock is stopped
 *   go                see "held"
 *
 * And it receives lines:
 *
 *   attached, detached
 *   reset             all later lines follow the host's reset
 *   taken EP          a packet or a SETUP was accepted
 *   data EP HEX
 *   stall EP
 *   held COUNT        with lockstep=on, the processor has stopped after COUNT instructions, and
 *                     waits for "go". So the host takes no time, and a run can be repeated.
 *
 * A transaction happens as soon as both sides are ready, and a NAK is not reported. There are no
 * frames, addresses, data toggles, FIFOs or isochronous endpoints.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "chardev/char-fe.h"
#include "hw/irq.h"
#include "hw/qdev-properties-system.h"
#include "hw/qdev-properties.h"
#include "hw/sysbus.h"
#include "hw/usb/dwc2-regs.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "system/cpu-timers.h"
#include "system/dma.h"

#define TYPE_DWC2_DEVICE "dwc2-device"
OBJECT_DECLARE_SIMPLE_TYPE(Dwc2Device, DWC2_DEVICE)

#define ENDPOINTS 8
#define REGISTERS_SIZE 0x1000
#define LARGEST_PACKET 1024
#define TX_FIFO_WORDS 768 /* the most that Linux's device tree asks for */
#define REG(offset) (s->registers[(offset) / 4])

/* Each endpoint has a block of registers for each direction, with the same layout. */
#define BLOCK_BYTES (DIEPCTL(1) - DIEPCTL(0))
#define CTL(block) REG(block)
#define INT(block) REG((block) + DIEPINT(0) - DIEPCTL(0))
#define TSIZ(block) REG((block) + DIEPTSIZ(0) - DIEPCTL(0))
#define DMA(block) REG((block) + DIEPDMA(0) - DIEPCTL(0))

struct Dwc2Device {
    SysBusDevice parent;
    MemoryRegion mmio;
    AddressSpace memory;
    qemu_irq irq;
    CharBackend host;
    bool lockstep;

    uint32_t registers[REGISTERS_SIZE / 4];
    bool attached;
    bool sees_gated_reset;

    GString *line; /* as much of the host's next line as has come */
    GQueue offered[ENDPOINTS]; /* of GByteArray */
    bool setup_is_first; /* in offered[0] */
    unsigned polls[ENDPOINTS];
    bool has_told, held;
};

static void G_GNUC_PRINTF(2, 3) tell(Dwc2Device *s, const char *format, ...)
{
    g_autoptr(GString) line = g_string_new(NULL);
    va_list arguments;

    va_start(arguments, format);
    g_string_vprintf(line, format, arguments);
    va_end(arguments);
    g_string_append_c(line, '\n');
    qemu_chr_fe_write_all(&s->host, (uint8_t *)line->str, line->len);
    s->has_told = true;
}

static void forget_endpoint(Dwc2Device *s, int ep)
{
    g_queue_clear_full(&s->offered[ep], (GDestroyNotify)g_byte_array_unref);
    s->polls[ep] = 0;
    s->setup_is_first &= ep != 0;
}

static void forget_host(Dwc2Device *s)
{
    for (int ep = 0; ep < ENDPOINTS; ep++) {
        forget_endpoint(s, ep);
    }
}

/* Interrupts */

static uint32_t endpoint_interrupts(Dwc2Device *s)
{
    uint32_t pending = 0;

    for (int ep = 0; ep < ENDPOINTS; ep++) {
        pending |= REG(DIEPINT(ep)) & REG(DIEPMSK) ? DAINT_INEP(ep) : 0;
        pending |= REG(DOEPINT(ep)) & REG(DOEPMSK) ? DAINT_OUTEP(ep) : 0;
    }
    return pending;
}

static uint32_t core_interrupts(Dwc2Device *s)
{
    uint32_t endpoints = endpoint_interrupts(s) & REG(DAINTMSK);

    return REG(GINTSTS) |
           (endpoints & 0xffff ? GINTSTS_IEPINT : 0) |
           (endpoints >> DAINT_OUTEP_SHIFT ? GINTSTS_OEPINT : 0) |
           (REG(DCTL) & DCTL_GOUTNAKSTS ? GINTSTS_GOUTNAKEFF : 0) |
           (REG(DCTL) & DCTL_GNPINNAKSTS ? GINTSTS_GINNAKEFF : 0);
}

/* Transactions */

static unsigned packet_size(Dwc2Device *s, int ep, hwaddr block)
{
    return ep ? MIN(CTL(block) & DXEPCTL_MPS_MASK, LARGEST_PACKET)
              : 64 >> (REG(DIEPCTL0) & D0EPCTL_MPS_MASK);
}

static bool is_ready(Dwc2Device *s, hwaddr block)
{
    uint32_t wanted = DXEPCTL_USBACTEP | DXEPCTL_EPENA;

    return (CTL(block) & (wanted | DXEPCTL_NAKSTS)) == wanted;
}

static bool stalls(Dwc2Device *s, int ep, hwaddr block)
{
    if (!(CTL(block) & DXEPCTL_STALL)) {
        return false;
    }
    forget_endpoint(s, ep);
    tell(s, "stall %d", ep);
    return true;
}

/* Counts a packet that has passed, and returns whether it was the transfer's last. */
static bool count_packet(Dwc2Device *s, hwaddr block, unsigned length)
{
    unsigned bytes = DXEPTSIZ_XFERSIZE_GET(TSIZ(block));
    unsigned packets = DXEPTSIZ_PKTCNT_GET(TSIZ(block));

    TSIZ(block) -= MIN(bytes, length) + DXEPTSIZ_PKTCNT(MIN(packets, 1));
    DMA(block) += ROUND_UP(length, 4);
    return packets <= 1;
}

static void complete(Dwc2Device *s, hwaddr block, uint32_t interrupt)
{
    CTL(block) &= ~DXEPCTL_EPENA;
    INT(block) |= interrupt;
}

static bool give_packet(Dwc2Device *s, int ep)
{
    hwaddr block = DIEPCTL(ep);
    uint8_t packet[LARGEST_PACKET];
    char hex[2 * LARGEST_PACKET + 1] = "";
    unsigned length;

    if (!s->polls[ep] || stalls(s, ep, block) || !is_ready(s, block)) {
        return false;
    }
    length = MIN(DXEPTSIZ_XFERSIZE_GET(TSIZ(block)), packet_size(s, ep, block));
    dma_memory_read(&s->memory, DMA(block), packet, length, MEMTXATTRS_UNSPECIFIED);
    if (count_packet(s, block, length)) {
        complete(s, block, DXEPINT_XFERCOMPL);
    }
    for (unsigned i = 0; i < length; i++) {
        sprintf(hex + 2 * i, "%02x", packet[i]);
    }
    s->polls[ep]--;
    tell(s, "data %d %s", ep, hex);
    return true;
}

static bool take_packet(Dwc2Device *s, int ep)
{
    hwaddr block = DOEPCTL(ep);
    bool is_setup = ep == 0 && s->setup_is_first;
    g_autoptr(GByteArray) packet = NULL;
    bool is_last;

    if (g_queue_is_empty(&s->offered[ep])) {
        return false;
    }
    if (is_setup) {
        /* It is never refused, but waits in the FIFO until the driver gives it a buffer. */
        if (!(CTL(block) & DXEPCTL_EPENA)) {
            return false;
        }
    } else if (stalls(s, ep, block) || !is_ready(s, block) || REG(DCTL) & DCTL_GOUTNAKSTS) {
        return false;
    }
    packet = g_queue_pop_head(&s->offered[ep]);
    dma_memory_write(&s->memory, DMA(block), packet->data, packet->len, MEMTXATTRS_UNSPECIFIED);
    is_last = count_packet(s, block, packet->len);
    if (is_setup) {
        s->setup_is_first = false;
        REG(DIEPCTL0) = (REG(DIEPCTL0) & ~DXEPCTL_STALL) | DXEPCTL_NAKSTS;
        REG(DOEPCTL0) = (REG(DOEPCTL0) & ~DXEPCTL_STALL) | DXEPCTL_NAKSTS;
        complete(s, block, DXEPINT_SETUP);
    } else if (is_last || packet->len < packet_size(s, ep, block)) {
        CTL(block) |= DXEPCTL_NAKSTS;
        complete(s, block, DXEPINT_XFERCOMPL);
    }
    tell(s, "taken %d", ep);
    return true;
}

/*
 * After a reset or a resume, a real host is silent for longer than the driver's handler runs. An
 * emulated processor may take any time, so here the silence lasts until the driver has answered.
 */
static bool is_listening(Dwc2Device *s)
{
    return s->attached && !(REG(DSTS) & DSTS_SUSPSTS) &&
           !(REG(PCGCTL) & (PCGCTL_STOPPCLK | PCGCTL_GATEHCLK)) &&
           !(REG(GINTSTS) & (GINTSTS_USBRST | GINTSTS_ENUMDONE | GINTSTS_WKUPINT));
}

static void settle(Dwc2Device *s)
{
    for (int ep = 0; ep < ENDPOINTS && is_listening(s); ep++) {
        while (take_packet(s, ep) || (!(ep == 0 && s->setup_is_first) && give_packet(s, ep))) {
            continue;
        }
    }
    qemu_set_irq(s->irq, REG(GAHBCFG) & GAHBCFG_GLBL_INTR_EN && core_interrupts(s) & REG(GINTMSK));
}

/* The host's side */

static void reset_bus(Dwc2Device *s, bool high_speed)
{
    bool gated = REG(PCGCTL) & PCGCTL_STOPPCLK;
    bool suspended = REG(DSTS) & DSTS_SUSPSTS;

    forget_host(s);
    tell(s, "reset");
    if (!s->attached || (gated && !s->sees_gated_reset)) {
        return;
    }
    high_speed &= (REG(DCFG) & DCFG_DEVSPD_MASK) == DCFG_DEVSPD_HS;
    REG(DSTS) = (high_speed ? DSTS_ENUMSPD_HS : DSTS_ENUMSPD_FS) << DSTS_ENUMSPD_SHIFT;
    REG(GINTSTS) &= ~GINTSTS_ENUMDONE;
    REG(GINTSTS) |= GINTSTS_USBRST | (suspended ? GINTSTS_RESETDET : 0);
    for (int ep = 1; ep < ENDPOINTS; ep++) {
        REG(DIEPCTL(ep)) &= ~DXEPCTL_USBACTEP;
        REG(DOEPCTL(ep)) &= ~DXEPCTL_USBACTEP;
    }
}

static void set_suspended(Dwc2Device *s, bool suspended)
{
    if (s->attached && suspended != !!(REG(DSTS) & DSTS_SUSPSTS)) {
        REG(DSTS) ^= DSTS_SUSPSTS;
        REG(GINTSTS) |= suspended ? GINTSTS_ERLYSUSP | GINTSTS_USBSUSP : GINTSTS_WKUPINT;
    }
}

static void offer(Dwc2Device *s, int ep, const char *hex)
{
    GByteArray *packet = g_byte_array_new();
    uint8_t byte;

    for (; hex[0] && hex[1] && sscanf(hex, "%2hhx", &byte) == 1; hex += 2) {
        g_byte_array_append(packet, &byte, 1);
    }
    g_queue_push_tail(&s->offered[ep], packet);
}

static void obey(Dwc2Device *s, const char *line)
{
    unsigned ep, count;
    int rest;

    if (g_str_has_prefix(line, "reset ")) {
        reset_bus(s, g_str_has_suffix(line, "high"));
    } else if (g_str_equal(line, "suspend") || g_str_equal(line, "resume")) {
        set_suspended(s, g_str_equal(line, "suspend"));
    } else if (g_str_has_prefix(line, "setup ")) {
        forget_endpoint(s, 0);
        offer(s, 0, line + strlen("setup "));
        s->setup_is_first = true;
    } else if (sscanf(line, "out %u %n", &ep, &rest) == 1 && ep < ENDPOINTS) {
        offer(s, ep, line + rest);
    } else if (sscanf(line, "in %u %u", &ep, &count) == 2 && ep < ENDPOINTS) {
        s->polls[ep] = count;
    } else if (g_str_has_prefix(line, "gated ")) {
        s->sees_gated_reset = g_str_has_suffix(line, "sees");
    } else if (g_str_equal(line, "go")) {
        s->held = false;
    } else {
        error_report(TYPE_DWC2_DEVICE ": the host sent '%s'", line);
        exit(1);
    }
    settle(s);
}

static int can_receive(void *opaque)
{
    return INT_MAX;
}

/* Lines that come together are obeyed with no instruction of the processor's between them. */
static void receive(void *opaque, const uint8_t *bytes, int count)
{
    Dwc2Device *s = opaque;

    for (int i = 0; i < count; i++) {
        if (bytes[i] == '\n') {
            obey(s, s->line->str);
            g_string_truncate(s->line, 0);
        } else {
            g_string_append_c(s->line, bytes[i]);
        }
    }
}

static void wait_for_host(Dwc2Device *s)
{
    uint8_t byte;

    while (s->has_told) {
        tell(s, "held %" PRId64, icount_get_raw());
        s->has_told = false;
        for (s->held = true; s->held; receive(s, &byte, 1)) {
            if (qemu_chr_fe_read_all(&s->host, &byte, 1) != 1) {
                exit(1);
            }
        }
    }
}

/* The driver's side */

static void set_attached(Dwc2Device *s, bool attached)
{
    if (attached != s->attached) {
        s->attached = attached;
        REG(DSTS) &= ~DSTS_SUSPSTS;
        REG(GINTSTS) &= ~(GINTSTS_USBRST | GINTSTS_RESETDET | GINTSTS_ENUMDONE);
        forget_host(s);
        tell(s, "%s", attached ? "attached" : "detached");
    }
}

static void reset_registers(Dwc2Device *s)
{
    uint32_t phy = REG(GUSBCFG);

    memset(s->registers, 0, sizeof(s->registers));
    REG(GUSBCFG) = phy;
    REG(GRXFSIZ) = 0x1000;
    REG(GNPTXFSIZ) = 0x01001000;
    for (int fifo = 1; fifo < ENDPOINTS; fifo++) {
        REG(DPTXFSIZN(fifo)) = TX_FIFO_WORDS << FIFOSIZE_DEPTH_SHIFT;
    }
    REG(DIEPCTL0) = REG(DOEPCTL0) = DXEPCTL_USBACTEP;
}

/* Applies a pair of write-only bits that set and clear a read-only one. */
static uint32_t latch(uint32_t old, uint32_t value, uint32_t set, uint32_t clear, uint32_t status)
{
    bool is_set = value & set || (old & status && !(value & clear));

    return (value & ~(set | clear | status)) | (is_set ? status : 0);
}

static void write_endpoint_control(Dwc2Device *s, hwaddr block, uint32_t value)
{
    uint32_t old = CTL(block);

    CTL(block) = latch(old, value, DXEPCTL_SNAK, DXEPCTL_CNAK, DXEPCTL_NAKSTS);
    CTL(block) &= ~(DXEPCTL_EPDIS | DXEPCTL_SETD0PID | DXEPCTL_SETD1PID);
    CTL(block) |= old & DXEPCTL_EPENA; /* which only the core clears */
    if (block == DIEPCTL0 || block == DOEPCTL0) {
        CTL(block) |= DXEPCTL_USBACTEP | (old & DXEPCTL_STALL); /* and this only a SETUP */
    }
    if (value & DXEPCTL_SNAK && block < DOEPCTL0) {
        INT(block) |= DXEPINT_INEPNAKEFF;
    }
    if (value & DXEPCTL_EPDIS) {
        complete(s, block, DXEPINT_EPDISBLD);
    }
}

/*
 * A reset ends only once the driver has seen it begin, for the reason given at is_listening. The
 * driver's handler then clears all interrupts at once, which on a real bus is before that end.
 */
static void acknowledge(Dwc2Device *s, uint32_t interrupts)
{
    bool ends_reset = interrupts & REG(GINTSTS) & GINTSTS_USBRST;

    if (interrupts == UINT32_MAX) {
        interrupts &= ~(GINTSTS_USBRST | GINTSTS_ENUMDONE);
        ends_reset = false;
    }
    REG(GINTSTS) = (REG(GINTSTS) & ~interrupts) | (ends_reset ? GINTSTS_ENUMDONE : 0);
}

/* Returns the same register's offset for IN endpoint 0, or 0 if it belongs to no endpoint. */
static hwaddr endpoint_register(hwaddr offset)
{
    return offset >= DIEPCTL0 && offset < DOEPCTL(16) ? DIEPCTL0 + offset % BLOCK_BYTES : 0;
}

static void write_register(void *opaque, hwaddr offset, uint64_t value, unsigned size)
{
    Dwc2Device *s = opaque;

    switch (endpoint_register(offset) ?: offset) {
    case GRSTCTL:
        if (value & GRSTCTL_CSFTRST) {
            set_attached(s, false);
            reset_registers(s);
            set_attached(s, true); /* since DCTL's soft disconnect is cleared too */
        }
        break;
    case GINTSTS:
        acknowledge(s, value);
        break;
    case DCTL:
        value = latch(REG(DCTL), value, DCTL_SGOUTNAK, DCTL_CGOUTNAK, DCTL_GOUTNAKSTS);
        REG(DCTL) = latch(REG(DCTL), value, DCTL_SGNPINNAK, DCTL_CGNPINNAK, DCTL_GNPINNAKSTS);
        set_attached(s, !(value & DCTL_SFTDISCON));
        break;
    case DIEPCTL0:
        write_endpoint_control(s, offset, value);
        break;
    case GOTGINT:
    case DIEPINT(0):
        REG(offset) &= ~value;
        break;
    case DSTS:
        break;
    default:
        REG(offset) = value;
    }
    settle(s);
    if (s->lockstep) {
        wait_for_host(s);
    }
}

static uint64_t read_register(void *opaque, hwaddr offset, unsigned size)
{
    Dwc2Device *s = opaque;

    switch (endpoint_register(offset) ?: offset) {
    case GOTGCTL:
        return REG(GOTGCTL) | GOTGCTL_CONID_B | GOTGCTL_BSESVLD;
    case GRSTCTL:
        return (uint32_t)GRSTCTL_AHBIDLE;
    case GINTSTS:
        return core_interrupts(s);
    case GSNPSID:
        return 0x4f54280a;
    case GHWCFG1:
        return 0;
    case GHWCFG2:
        return 0x228ddd50;
    case GHWCFG3:
        return 0x0ff000e8;
    case GHWCFG4:
        return 0x1ff00020;
    case DAINT:
        return endpoint_interrupts(s);
    case DTXFSTS(0):
        return TX_FIFO_WORDS;
    default:
        return REG(offset);
    }
}

static const MemoryRegionOps operations = {
    .read = read_register,
    .write = write_register,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 4, .max_access_size = 4 },
};

static void realize(DeviceState *device, Error **errp)
{
    Dwc2Device *s = DWC2_DEVICE(device);
    Object *memory = object_property_get_link(OBJECT(s), "dma-mr", &error_abort);

    address_space_init(&s->memory, MEMORY_REGION(memory), TYPE_DWC2_DEVICE);
    memory_region_init_io(&s->mmio, OBJECT(s), &operations, s, TYPE_DWC2_DEVICE, REGISTERS_SIZE);
    sysbus_init_mmio(SYS_BUS_DEVICE(s), &s->mmio);
    sysbus_init_irq(SYS_BUS_DEVICE(s), &s->irq);
    s->line = g_string_new(NULL);
    reset_registers(s);
    qemu_chr_fe_set_handlers(&s->host, can_receive, receive, NULL, NULL, s, NULL, true);
}

static const Property properties[] = {
    DEFINE_PROP_CHR("host", Dwc2Device, host),
    DEFINE_PROP_BOOL("lockstep", Dwc2Device, lockstep, false),
};

static void class_init(ObjectClass *class, void *data)
{
    DEVICE_CLASS(class)->realize = realize;
    device_class_set_props(DEVICE_CLASS(class), properties);
}

static const TypeInfo types[] = {{
    .name = TYPE_DWC2_DEVICE,
    .parent = TYPE_SYS_BUS_DEVICE,
    .instance_size = sizeof(Dwc2Device),
    .class_init = class_init,
}};

DEFINE_TYPES(types)
