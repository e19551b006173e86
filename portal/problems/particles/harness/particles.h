/* The rules of motion, and the function to hand in. */

#define STIFFNESS 20.0
#define STEP_TIME 0.01

typedef struct {
    double x, y, vx, vy;
} Particle;

/* Every rank is called with all the particles. On return, rank 0 must have their final x and y, in the
   same order. Only the thread that called may use MPI. */
void simulate(Particle *particles, int count, int side, int steps);

/* Changes p's velocity by one step of other's push. A particle doesn't push itself, as it is 0 away. */
static inline void push(Particle *p, const Particle *other) {
    double dx = p->x - other->x, dy = p->y - other->y, overlap = 1 - (dx * dx + dy * dy);
    if (overlap > 0) {
        p->vx += STEP_TIME * STIFFNESS * overlap * dx;
        p->vy += STEP_TIME * STIFFNESS * overlap * dy;
    }
}

/* Moves p for one step, and reflects it in any wall that it has crossed. */
static inline void move(Particle *p, int side) {
    p->x += STEP_TIME * p->vx;
    p->y += STEP_TIME * p->vy;
    if (p->x < 0 || p->x > side)
        p->x = p->x < 0 ? -p->x : 2 * side - p->x, p->vx = -p->vx;
    if (p->y < 0 || p->y > side)
        p->y = p->y < 0 ? -p->y : 2 * side - p->y, p->vy = -p->vy;
}

/* Numbers the box's squares of side 1 row by row. A border of empty ones gives each eight neighbours. */
static inline int cell_of(const Particle *p, int side) {
    int column = p->x < side ? (int)p->x : side - 1, row = p->y < side ? (int)p->y : side - 1;
    return (row + 1) * (side + 2) + column + 1;
}
