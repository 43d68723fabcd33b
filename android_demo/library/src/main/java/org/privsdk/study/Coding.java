package org.privsdk.study;

import org.privsdk.Card;
import org.privsdk.Extractor;
import org.privsdk.PrivsdkException;

/** From a model's 896 values to the numbers that a record holds. */
final class Coding {
    private static final double TOLERANCE = 1e-4;

    private Coding() {}

    static String windowEncoding(Card card) {
        Card.Sealing sealing = card.sealing();
        return sealing == null ? "float32" : "uint" + (32 - Integer.numberOfLeadingZeros(sealing.levels() - 1));
    }

    static int width(Card card) {
        return card.sealing() == null ? Extractor.DIMENSIONS : card.sealing().rank();
    }

    static Card.Sealing requireSealing(Card card) {
        if (card.sealing() == null) {
            throw new PrivsdkException(card.id() + " is not sealed, and noise would drown 896 values; use one that is");
        }
        return card.sealing();
    }

    static double fromLevel(double level, Card.Sealing sealing) {
        return (level - (sealing.levels() - 1) / 2.0) * sealing.step();
    }

    static double largest(Card.Sealing sealing) {
        return -fromLevel(0, sealing);
    }

    /** Returns the numbers of a sealed model's levels, or any other model's vectors as they are. */
    static double[][] toRows(float[][] vectors, Card card) {
        double[][] basis = card.sealing() == null ? null : card.sealing().basis();
        double[][] rows = new double[vectors.length][];
        for (int index = 0; index < rows.length; index++) {
            double[] vector = new double[Extractor.DIMENSIONS];
            for (int column = 0; column < vector.length; column++) {
                vector[column] = vectors[index][column];
                check(Math.abs(vector[column]) <= 1e6, card);
            }
            rows[index] = basis == null ? vector : toLevels(vector, basis, card);
        }
        return rows;
    }

    private static double[] toLevels(double[] rest, double[][] basis, Card card) {
        Card.Sealing sealing = card.sealing();
        double[] levels = new double[basis.length];
        for (int row = 0; row < basis.length; row++) {
            double coefficient = 0;
            for (int column = 0; column < rest.length; column++) {
                coefficient += rest[column] * basis[row][column];
            }
            long level = Math.round((coefficient + largest(sealing)) / sealing.step());
            levels[row] = Math.max(0, Math.min(sealing.levels() - 1, level));
            for (int column = 0; column < rest.length; column++) {
                rest[column] -= fromLevel(levels[row], sealing) * basis[row][column];
            }
        }
        for (double error : rest) {
            check(Math.abs(error) <= TOLERANCE, card);
        }
        return levels;
    }

    private static void check(boolean condition, Card card) {
        if (!condition) {
            throw new PrivsdkException("the vectors are not those of the model " + card.id() + "; extract them again");
        }
    }
}
