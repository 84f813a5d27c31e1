// Spends 70% of its work in `price` and 30% in `count`, and waits in `awaitSupplier`.

/** @returns {number} */
function price() {
  let value = 1;
  for (let n = 0; n < 28e6; n++) value = Math.imul(value, 1103515245) ^ n;
  return value;
}

/** @returns {number} */
function count() {
  let value = 1;
  for (let n = 0; n < 12e6; n++) value = Math.imul(value, 1103515245) ^ n;
  return value;
}

/** @returns {void} */
function awaitSupplier() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 40);
}

let sum = 0;
for (let round = 0; round < Number(process.argv[2]); round++) {
  sum += price() + count();
  awaitSupplier();
}
console.log(process.pid, sum);
