// What the program needs of a discriminative loss beyond its public interface.
#ifndef CHL_DISC_LOSS_H
#define CHL_DISC_LOSS_H

#include "chainlat/discriminative.h"

// Makes chl_disc_loss_compute give Kaldi's derivative instead of the gradient: it leaves out the
// acoustic scale, and does not vanish for scores below the floor.
void chl_disc_loss_use_kaldi_derivative(chl_disc_loss *loss);

#endif
