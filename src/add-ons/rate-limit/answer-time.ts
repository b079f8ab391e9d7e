/** How much of each average a new answer makes up. */
const WEIGHT = 0.1;

/** How long a key's answers take. */
export class AnswerTime {
  private average: number | undefined;
  private deviation = 0;

  add(time: number): void {
    const average = this.average ?? time;
    this.deviation += WEIGHT * (Math.abs(time - average) - this.deviation);
    this.average = average + WEIGHT * (time - average);
  }

  /** The time within which nearly all come: twice the average, or more if they vary much. */
  get safeAllowance(): number {
    const { average = 0, deviation } = this;
    return average + Math.max(average, 4 * deviation);
  }
}
